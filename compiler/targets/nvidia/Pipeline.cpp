#include "compiler/targets/nvidia/Pipeline.h"

#include "compiler/schedule/Passes.h"
#include "compiler/targets/nvidia/Passes.h"
#include "compiler/transforms/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

static void addCleanUp(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void tilec::addSimplifyPasses(OpPassManager &pm,
                              const BackendOptions &options) {
  pm.addPass(createExpandSorts());
  addCleanUp(pm);
  pm.addPass(createDropUnitAxes());
  pm.addPass(createCanonicalizeIndices());
  addCleanUp(pm);
  pm.addPass(createRelaxFunctions());
  pm.addPass(createFormSpans());
  pm.addPass(createZeroUnstored());
  // A debugger should stop at the thread that fails.
  if (options.target->isHopper && !options.debug)
    pm.addPass(createDeferAsserts());
  pm.addPass(createRecordIndexFacts());
  pm.addPass(createNarrowDivisions());
  if (options.target->capability >= 90)
    pm.addPass(createUseMulticast());
  pm.addPass(createFuseAccumulators());
  pm.addPass(createSimplifyMasks());
  pm.addPass(createHoistLoads());
  pm.addPass(createSkipIdleSelects());
  pm.addPass(createCanonicalizerPass());
}

void tilec::addChoicePasses(OpPassManager &pm, const BackendOptions &options) {
  // Text that does not parse is reported by the pass that chooses.
  std::optional<ScheduleOverrides> wishes =
      llvm::expectedToOptional(parseScheduleOverrides(options.schedule));
  if (wishes && wishes->repack == 1) {
    pm.addPass(createRepackOperands());
    pm.addPass(createRecordIndexFacts());
  }
  pm.addPass(
      createChooseSchedule({options.target->name.str(), options.schedule}));
}

void tilec::addSchedulePasses(OpPassManager &pm,
                              const BackendOptions &options) {
  addSimplifyPasses(pm, options);
  addChoicePasses(pm, options);
  pm.addPass(createDistributeItems());
  pm.addPass(createStageOperands());
  pm.addPass(createDeferDots());
  pm.addPass(createSplitRoles());
  pm.addPass(createVersionLoops());
  pm.addPass(createLoadAhead());
  pm.addPass(createExpandShapeOps());
  addCleanUp(pm);
  pm.addPass(createAssignLayouts());
  pm.addPass(createFormBulkStores());
  pm.addPass(createAllocateShared());
  pm.addPass(createPipelineMma());
  pm.addPass(createInsertBarriers());
  pm.addPass(createInsertTurns());
}

void tilec::addLoweringPasses(OpPassManager &pm) {
  pm.addPass(createLowerToThreads());
  OpPassManager &device = pm.nest<ModuleOp>();
  device.addPass(createSCFToControlFlowPass());
  device.addPass(createArithToLLVMConversionPass());
  device.addPass(createConvertControlFlowToLLVMPass());
  device.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
      {LLVM::DIEmissionKind::DebugDirectivesOnly}));
}
