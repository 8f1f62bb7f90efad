#include "compiler/lower/Backend.h"

#include "compiler/lower/LowerToThreads.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"

using namespace mlir;

namespace tilec {

void Backend::addLoweringPasses(OpPassManager &pm) const {
  pm.addPass(createLowerToThreads(this));
  OpPassManager &device = pm.nest<ModuleOp>();
  // To roll back, it would note each op that it moves, at every split.
  device.addPass(createSCFToControlFlowPass({.allowPatternRollback = false}));
  device.addPass(createArithToLLVMConversionPass());
  device.addPass(createConvertControlFlowToLLVMPass());
  device.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
      {LLVM::DIEmissionKind::DebugDirectivesOnly}));
}

} // namespace tilec
