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
  pm.addPass(createHoistLoads());
  pm.addPass(createSkipIdleSelects());
  pm.addPass(createCanonicalizerPass());
}

void tilec::addSearchPasses(OpPassManager &pm, const Target &target,
                            const ScheduleOverrides &overrides) {
  if (overrides.repack == 1) {
    pm.addPass(createRepackOperands());
    pm.addPass(createCanonicalizeDots());
  }
  if (overrides.split > 0)
    pm.addPass(createSplitSums({*overrides.split}));
  if (overrides.repack == 1 || overrides.split > 0) {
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
