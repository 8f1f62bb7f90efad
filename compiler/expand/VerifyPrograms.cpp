#include "compiler/expand/Passes.h"
#include "dialects/tilegpu/Verify.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_VERIFYPROGRAMS
#include "compiler/expand/Passes.h.inc"

namespace {
struct VerifyPrograms : impl::VerifyProgramsBase<VerifyPrograms> {
  void runOnOperation() override {
    getOperation()->walk([&](ProgramOp program) {
      if (failed(verifyProtocol(program)) || failed(verifyPlaces(program)))
        signalPassFailure();
    });
  }
};
} // namespace
} // namespace tilec
