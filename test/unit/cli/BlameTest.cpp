// Only an error that is marked as the user's is blamed on them.

#include "compiler/driver/Compilation.h"

#include <gtest/gtest.h>

using namespace tilec;

TEST(Blame, AnErrorWithNoMarkIsInternalWhateverItSays) {
  auto source = driver::Source::fromText("a.tile", R"(
@kernel
def k(n: int):
    assert n > 0, "operand #1 is not positive"
)");
  Binder binder(source.findKernel(""));
  std::vector<NamedValue> arguments{{"n", int64_t{0}}};
  Call call;
  call.bind(binder, arguments);
  call.complete();
  driver::Compilation compilation(source, binder.getSignature(),
                                  call.getSpecialization());
  EXPECT_THROW(compilation.interpret(call, 1), Error);

  mlir::func::FuncOp kernel = compilation.getKernel();
  auto b = mlir::OpBuilder::atBlockBegin(&kernel.front());
  mlir::func::CallOp::create(b, kernel.getLoc(), kernel, kernel.getArguments());
  EXPECT_THROW(compilation.interpret(call, 1), driver::InternalError);
}
