#include "test/unit/schedule/Wide.h"

#include "compiler/driver/Compilation.h"
#include "runtime/store/Files.h"

#include <filesystem>
#include <gtest/gtest.h>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
namespace {

/// A value that suits a type, or a constant that has no default.
Constant chooseConstant(const Signature &kernel, const Parameter &parameter) {
  if (parameter.name == "U" && kernel.name.find("fp4") != std::string::npos)
    return ElementType::U8;
  if (parameter.kind == Parameter::Kind::Type)
    return llvm::StringSwitch<ElementType>(parameter.name)
        .Cases({"TA", "TB", "Q"}, ElementType::F8E4M3)
        .Cases({"U", "F"}, ElementType::F32)
        .Case("I", ElementType::I64)
        .Default(ElementType::BF16);
  return llvm::StringSwitch<Constant>(parameter.name)
      .Case("activation", std::string("gelu_tanh"))
      .Cases({"score", "score_slope"}, false)
      .Case("P", int64_t{32})
      .Case("D", int64_t{kernel.name.starts_with("based") ? 16 : 64})
      .Default(int64_t{64});
}

/// With dense tensors, and none of the optional ones.
Specialization specialize(const Signature &kernel) {
  using enum Parameter::Kind;
  Specialization result;
  for (const Parameter &parameter : kernel.parameters) {
    auto rank = static_cast<int>(parameter.shape.size());
    if (parameter.isTensor() && !parameter.optional)
      result.tensors[parameter.name] = {rank - 1, 16, rank > 1, rank > 0};
    else if (llvm::is_contained({Const, Type}, parameter.kind) &&
             parameter.defaults.size() < 2)
      result.constants[parameter.name] = parameter.defaults.empty()
                                             ? chooseConstant(kernel, parameter)
                                             : parameter.defaults.front();
  }
  return result;
}

struct Census {
  int kernels = 0, blockMmas = 0, wholeWarps = 0;
};

void schedule(const driver::Source &source, const Signature &kernel,
              Census &census) {
  SCOPED_TRACE(kernel.name);
  driver::Compilation compilation(source, kernel, specialize(kernel), {});
  OwningOpRef<ModuleOp> module =
      compilation.getKernel()->getParentOfType<ModuleOp>().clone();
  ScopedDiagnosticHandler handler(module->getContext(), [](Diagnostic &said) {
    EXPECT_NE(said.getSeverity(), DiagnosticSeverity::Error) << said.str();
  });
  PassManager pm(module->getContext());
  addSimplifyPasses(pm, wide::getTarget(), /*debug=*/false);
  addSearchPasses(pm, wide::getTarget(), {});
  addExpansionPasses(pm);
  ASSERT_TRUE(succeeded(pm.run(*module)));

  ++census.kernels;
  module->walk([&](Operation *op) {
    EXPECT_FALSE((isa<tile::GridOp, tile::DotOp, RolesOp, RingOp, MmaAsyncOp,
                      BulkStoreOp>(op)));
    if (auto mma = dyn_cast<MmaOp>(op))
      census.blockMmas += mma.getPlan().getBy().getName() == "block MMA";
    if (auto store = dyn_cast<tile::StoreOp>(op))
      census.wholeWarps += getLayout(store.getTile()).count(Unit::Lane) == 64;
  });
}

TEST(WideTarget, SchedulesTheLibraryForOneGpu) {
  Census census;
  for (const auto &file : std::filesystem::directory_iterator(ROOT "/stdlib")) {
    std::string path = file.path();
    if (file.path().stem().string().starts_with("distributed"))
      continue;
    auto source = driver::Source::fromText(path, readProgram(path));
    for (const Signature &kernel : source.getProgram().getKernels()) {
      try {
        schedule(source, kernel, census);
      } catch (const Error &error) {
        ADD_FAILURE() << error.what();
      }
    }
  }
  EXPECT_GT(census.kernels, 40);
  EXPECT_GT(census.blockMmas, 20);
  EXPECT_GT(census.wholeWarps, 40);
}

} // namespace
} // namespace tilec
