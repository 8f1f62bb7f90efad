#include "compiler/driver/Pipeline.h"

#include "compiler/expand/Passes.h"
#include "compiler/search/Search.h"
#include "compiler/search/fit/Passes.h"
#include "compiler/transforms/Passes.h"
#include "tilec/Error.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

static void addCleanUp(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

tilec::ScheduleOverrides tilec::BackendOptions::getOverrides() const {
  llvm::Expected<ScheduleOverrides> overrides =
      parseScheduleOverrides(schedule);
  if (!overrides)
    throw ValueError("error: " + toString(overrides.takeError()));
  return *overrides;
}

void tilec::addSimplifyPasses(OpPassManager &pm, const Target &target,
                              bool debug) {
  pm.addPass(createResolveMeanings(
      {target.getLimits().runsPtx, target.getLimits().scalesBlocks}));
  pm.addPass(createWidenOperands(
      {target.getLimits().multipliesFnuz, target.getLimits().lacksOcpDots}));
  pm.addPass(createExpandSorts());
  addCleanUp(pm);
  pm.addPass(createDropUnitAxes());
  pm.addPass(createCanonicalizeIndices());
  addCleanUp(pm);
  pm.addPass(createRelaxFunctions());
  pm.addPass(createFormSpans());
  pm.addPass(createJoinInterleaved());
  pm.addPass(createFormTables());
  pm.addPass(createReduceBeforeReshape());
  pm.addPass(createZeroUnstored());
  // A debugger should stop at the thread that fails.
  if (target.getLimits().callsSlowDots && !debug)
    pm.addPass(createDeferAsserts());
  pm.addPass(createRecordIndexFacts());
  pm.addPass(createNarrowDivisions());
  if (target.getLimits().reachesAllRanks)
    pm.addPass(createUseMulticast());
  pm.addPass(createSimplifyMasks());
  pm.addPass(createCanonicalizeDots());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createFuseAccumulators());
  pm.addPass(createCombineAtomics());
  pm.addPass(createHoistLoads());
  pm.addPass(createSkipIdleSelects());
  pm.addPass(createCanonicalizerPass());
}

void tilec::addResizePasses(OpPassManager &pm, ArrayRef<int64_t> shape) {
  pm.addPass(createCSEPass());
  pm.addPass(createResizeTiles({llvm::to_vector(shape)}));
  pm.addPass(createDropUnitAxes());
  addCleanUp(pm);
  pm.addPass(createRecordIndexFacts());
}

void tilec::addSearchPasses(OpPassManager &pm, const Target &target,
                            const ScheduleOverrides &overrides) {
  bool resizes = overrides.tiles && !overrides.tiles->empty();
  if (resizes)
    addResizePasses(pm, *overrides.tiles);
  if (overrides.repack == 1)
    pm.addPass(createRepackOperands());
  if (overrides.repack == 1 || resizes)
    pm.addPass(createCanonicalizeDots());
  if (overrides.split > 0)
    pm.addPass(
        createSplitSums({*overrides.split, target.getLimits().clusterCtas}));
  int64_t spread =
      std::min<int64_t>(llvm::bit_floor<uint64_t>(overrides.spread.value_or(1)),
                        target.getLimits().clusterCtas);
  if (spread > 1)
    pm.addPass(createSpreadSums({spread}));
  if (overrides.repack == 1 || overrides.split > 0 || spread > 1) {
    pm.addPass(createCanonicalizerPass());
    pm.addPass(createRecordIndexFacts());
  }
  pm.addPass(createSearch(target, overrides));
}

void tilec::addExpansionPasses(OpPassManager &pm) {
  pm.addPass(createDistributeItems());
  pm.addPass(createStageOperands());
  pm.addPass(createPipelineLoops());
  pm.addPass(createSplitRoles());
  pm.addPass(createFillRings());
  pm.addPass(createLoadAhead());
  pm.addPass(createVersionLoops());
  pm.addPass(createExpandShapeOps());
  addCleanUp(pm);
  pm.addPass(createAssignLayouts());
  pm.addPass(createDeferReductions());
  pm.addPass(createMergeReductions());
  pm.addPass(createFitStores());
  pm.addPass(createFormBulkStores());
  pm.addPass(createFitMemory());
  pm.addPass(createAllocateShared());
  pm.addPass(createPlaceSums());
  pm.addPass(createSplitIssuer());
  pm.addPass(createFitIssues());
  pm.addPass(createIssueMmas());
  pm.addPass(createInsertBarriers());
  pm.addPass(createPingPong());
  pm.addPass(createVerifyPrograms());
}

void tilec::addSchedulePasses(OpPassManager &pm,
                              const BackendOptions &options) {
  addSimplifyPasses(pm, *options.target, options.debug);
  addSearchPasses(pm, *options.target, options.getOverrides());
  addExpansionPasses(pm);
}
