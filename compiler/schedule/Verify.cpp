#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/LateDots.h"
#include "compiler/schedule/LoopGraph.h"
#include "compiler/schedule/Pairs.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/RunAhead.h"
#include "compiler/schedule/SharedBytes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static LogicalResult verifyRings(tile::GridOp grid, const Schedule &schedule) {
  RolesAttr roles = schedule.grid.getRoles();
  for (RingPlanAttr ring : schedule.rings) {
    if (schedule.getTarget().getLimits().hasProducers
            ? roles.getProducerWarps() == 0 ||
                  (roles.getOnlyBulk() && !ring.getBy().isBulk())
            : !ring.getBy().isAsynchronous() || ring.getMinStages() < 2 ||
                  ring.getMaxStages() != ring.getMinStages())
      return grid.emitOpError("has no producer that can fill ") << ring;
    if (ring.getMinStages() < 1 || ring.getMaxStages() < ring.getMinStages())
      return grid.emitOpError("has no depth that suits ") << ring;
  }
  int64_t bytes = 0;
  for (const RingSize &ring : sizeRings(grid, schedule))
    bytes += ring.getBytes();
  if (int64_t most = schedule.getTarget().getLimits().sharedBytes; bytes > most)
    return grid.emitOpError("has rings of ")
           << bytes << " bytes, and shared memory has " << most;
  return success();
}

static LogicalResult verifyAccess(tile::AccessOpInterface access,
                                  tile::GridOp grid, const Schedule &schedule,
                                  const ProducerView &view) {
  auto store = schedule.getPlan<StorePlanAttr>(access);
  RingPlanAttr ring = schedule.getRing(access);
  if (schedule.isOnChip(access.getMemory()) &&
      (store || ring || schedule.grid.getItemCtas() > 1))
    return access.emitOpError("cannot reach a scratch in shared memory");
  if ((store || ring) &&
      !llvm::is_contained(schedule.getTarget().listCopies(access).ways,
                          store ? store.getBy() : ring.getBy()))
    return access.emitOpError("has a kind of copy that its target refuses");
  if (schedule.getPlan<FetchAheadAttr>(access) &&
      !(isa<tile::LoadOp>(access) &&
        canFetchAhead(cast<tile::LoadOp>(access), grid, schedule)))
    return access.emitOpError("cannot be fetched an iteration ahead");
  // The producer would wait for what comes of the stages that it fills.
  if ((ring &&
       !refuseRunAhead(cast<tile::LoadOp>(access), grid, view).empty()) ||
      (ring && schedule.grid.getProducerWarps() == 0 &&
       !canFillOwnRing(cast<tile::LoadOp>(access), grid)) ||
      (schedule.getPlan<ProducerWaitsAttr>(access) &&
       !llvm::is_contained(view.getWaits(), access)))
    return access.emitOpError("cannot run ahead of the warps that compute");
  return success();
}

static LogicalResult verifyDot(tile::DotOp dot, const Schedule &schedule,
                               bool isPipelined) {
  DotPlanAttr plan = schedule.getPlan(dot);
  if (llvm::none_of(
          schedule.getTarget().listMmas(dot, schedule.grid.getWarps()).ways,
          [&](const MmaOffer &offer) {
            return offer.kind == plan.getBy() &&
                   (offer.layout == plan.getLayout().getValue() ||
                    offer.split == plan.getLayout().getValue());
          }) ||
      (plan.getAInRegisters() && countLeftRegisters(dot, plan) == 0))
    return dot.emitOpError("has a kind of MMA that its target refuses");
  if (plan.getBy().getColumns() > 0 &&
      schedule.grid.getRoles().getIssuerWarps() == 0)
    return dot.emitOpError("has no warp to issue it");
  if (plan.getStage() != 0 &&
      (plan.getStage() != 1 || !isPipelined || !canRunLate(dot, schedule)))
    return dot.emitOpError("cannot run in stage ") << plan.getStage();
  if (plan.getInFlight() &&
      (!isPipelined || !canStayInFlight(*dot->getBlock(), schedule)))
    return dot.emitOpError("cannot stay in flight");
  return success();
}

static LogicalResult verifyPipeline(Block &block, const Schedule &schedule) {
  auto late =
      llvm::filter_to_vector(block.getOps<tile::DotOp>(), [&](tile::DotOp dot) {
        return schedule.getPlan(dot).getStage() > 0;
      });
  if (late.empty())
    return success();
  LoopGraph graph(block, schedule);
  if (!findIssueOrder(graph, graph.getPipeline(schedule)))
    return late.front().emitOpError("runs after an op that needs it");
  LateOps lateOps(late, schedule);
  for (int64_t ring : lateOps.getHeldRings())
    if (schedule.rings[ring].getMinStages() < 2)
      return late.front().emitOpError("holds two stages of a ring of one");
  int64_t needed = countRegistersInFlight(block, schedule),
          most = schedule.grid.getRoles().getConsumerRegisters();
  if (needed > most)
    return late.front().emitOpError("needs ")
           << needed << " registers to run late, and has " << most;
  return success();
}

LogicalResult verifySchedule(tile::GridOp grid, const Schedule &schedule) {
  if (schedule.grid.getPaired() && !canPair(grid, schedule))
    return grid.emitOpError("has dots that a pair of CTAs cannot share");
  if (schedule.grid.getStealing() && !canSteal(grid, schedule))
    return grid.emitOpError("has items that cannot be stolen");
  if (schedule.grid.getClaiming() && !canClaim(grid, schedule))
    return grid.emitOpError("has items that cannot be claimed");
  if (failed(verifyRings(grid, schedule)))
    return failure();
  ProducerView view(grid);
  SmallVector<Block *> pipelined = listPipelinedBlocks(grid);
  WalkResult steps = grid.walk([&](Operation *op) -> WalkResult {
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      return verifyAccess(access, grid, schedule, view);
    if (auto dot = dyn_cast<tile::DotOp>(op))
      return verifyDot(dot, schedule,
                       llvm::is_contained(pipelined, op->getBlock()));
    return success();
  });
  return success(!steps.wasInterrupted() &&
                 llvm::all_of(pipelined, [&](Block *block) {
                   return succeeded(verifyPipeline(*block, schedule));
                 }));
}

} // namespace tilec
