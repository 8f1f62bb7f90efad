#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/cost/Interval.h"
#include "compiler/schedule/LateDots.h"
#include "compiler/schedule/Registers.h"
#include "compiler/search/ModuloSchedule.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Two are held at once, and the producer fills the third.
constexpr int64_t kHeldRingStages = 3;
/// With a late dot, all the dots do run at once, and the count of registers has
/// no slack. Each operand that could stay in shared memory leaves so many free.
constexpr int64_t kLateHeadroom = 12;

static void replan(tile::DotOp dot, Schedule &schedule, bool aInRegisters,
                   int64_t stage, bool inFlight) {
  DotPlanAttr plan = schedule.getPlan(dot);
  schedule.setPlan(dot, DotPlanAttr::get(dot.getContext(), plan.getBy(),
                                         plan.getLayout(), aInRegisters, stage,
                                         inFlight));
}

/// If they do not, one must end before another can start, however early it is
/// issued.
static bool fitsInColumns(Block &block, const Schedule &schedule) {
  int64_t needed = 0, most = 0;
  for (tile::DotOp dot : block.getOps<tile::DotOp>()) {
    DotPlanAttr plan = schedule.getPlan(dot);
    most = std::max(most, plan.getBy().getColumns());
    needed += countLeftRegisters(dot, plan);
    if (!dot.getAcc().getDefiningOp<tile::DotOp>())
      needed += countColumns(plan.getLayout().getValue(),
                             dot.getType().getElementType());
  }
  return most == 0 || needed <= most;
}

static bool fitsInFlight(Block &block, const Schedule &schedule,
                         int64_t headroom = 0) {
  return countRegistersInFlight(block, schedule) + headroom <=
             schedule.grid.getRoles().getConsumerRegisters() &&
         fitsInColumns(block, schedule);
}

/// Shared memory is nearly as busy as the matrix unit, so a left operand that
/// every iteration reads is worth its registers. A sum that stays in flight
/// from one iteration to the next needs its operands in shared memory.
static void keepOperandsInRegisters(Block &block, Schedule &schedule,
                                    int64_t headroom) {
  Operation *loop = getLoopRound(&block);
  int64_t kept = 0;
  for (tile::DotOp dot : block.getOps<tile::DotOp>()) {
    DotPlanAttr plan = schedule.getPlan(dot);
    if (plan.getBy().getColumns() > 0 || isMadeIn(dot.getA(), loop) ||
        !isZero(dot.getAcc()) || dot.getA().getDefiningOp<tile::PermuteOp>())
      continue;
    replan(dot, schedule, /*aInRegisters=*/true, plan.getStage(),
           plan.getInFlight());
    if (!fitsInFlight(block, schedule, (kept + 1) * headroom) ||
        countLeftRegisters(dot, schedule.getPlan(dot)) == 0)
      schedule.setPlan(dot, plan);
    else
      ++kept;
  }
}

static SmallVector<tile::DotOp> listLateDots(const LoopGraph &graph,
                                             const Pipeline &pipeline) {
  SmallVector<tile::DotOp> late;
  for (auto [ops, stage] : llvm::zip_equal(graph.ops, pipeline.stages))
    if (auto dot = dyn_cast<tile::DotOp>(ops.front()); dot && stage > 0)
      late.push_back(dot);
  return late;
}

/// Makes the rings that `late` dots hold deep enough. Fails if they cannot be.
static LogicalResult deepenHeldRings(ArrayRef<tile::DotOp> late,
                                     Schedule &schedule,
                                     ArrayRef<RingSize> sizes,
                                     int64_t &spareBytes) {
  LateOps lateOps(late, schedule);
  for (int64_t number : lateOps.getHeldRings()) {
    RingPlanAttr &ring = schedule.rings[number];
    int64_t more = std::max<int64_t>(kHeldRingStages - ring.getMinStages(), 0);
    spareBytes -= more * sizes[number].getBytes() / sizes[number].stages;
    if (spareBytes < 0 || ring.getMaxStages() < kHeldRingStages)
      return failure();
    ring = RingPlanAttr::get(ring.getContext(), ring.getBy(),
                             ring.getMinStages() + more, ring.getMaxStages());
  }
  return success();
}

bool planPipeline(Block &block, Schedule &schedule, ArrayRef<RingSize> rings,
                  int64_t &spareBytes) {
  if (!llvm::all_of(block.getOps<tile::DotOp>(), [&](tile::DotOp dot) {
        return schedule.getPlan(dot).getBy().isAsynchronous();
      })) {
    // Such a target reads both operands into registers anyway.
    if (!schedule.getTarget().getLimits().hasProducers)
      keepOperandsInRegisters(block, schedule, kSpareRegisters);
    return false;
  }
  const Machine &machine = schedule.getTarget().getTypicalMachine();
  LoopGraph graph(block, schedule);
  cost::timeNodes(graph, schedule, machine);
  Freedom freedom{.mayStayInFlight = canStayInFlight(block, schedule)};
  for (auto [number, ops] : llvm::enumerate(graph.ops))
    if (auto dot = dyn_cast<tile::DotOp>(ops.front());
        dot && canRunLate(dot, schedule))
      freedom.mayBeLate.push_back(number);

  Pipeline pipeline = searchPipeline(
      graph, freedom, machine.rates.dotLatency, [&](const Pipeline &candidate) {
        Schedule trial = schedule;
        int64_t left = spareBytes;
        return candidate.inFlight ||
               (fitsInFlight(block, schedule) &&
                succeeded(deepenHeldRings(listLateDots(graph, candidate), trial,
                                          rings, left)));
      });
  SmallVector<tile::DotOp> late = listLateDots(graph, pipeline);
  (void)deepenHeldRings(late, schedule, rings, spareBytes);
  for (tile::DotOp dot : block.getOps<tile::DotOp>())
    replan(dot, schedule, schedule.getPlan(dot).getAInRegisters(),
           llvm::is_contained(late, dot), pipeline.inFlight);
  keepOperandsInRegisters(block, schedule, late.empty() ? 0 : kLateHeadroom);
  return !late.empty() &&
         getShareBetweenDots(graph, pipeline) >= machine.rates.pingPongShare;
}

} // namespace tilec
