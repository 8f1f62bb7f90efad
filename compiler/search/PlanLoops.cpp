#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/search/Plan.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

constexpr int64_t kMaxUnroll = 8, kMaxUnrolledRegisters = 32;
/// Longer bodies have enough to do, and would be slow to compile.
constexpr size_t kMaxUnrolledOps = 32;

/// A short body waits for memory in every iteration, since a thread has nothing
/// else to ask for. So several run as one, with all their loads first.
static int64_t chooseUnroll(scf::ForOp loop, tile::GridOp grid,
                            const Schedule &schedule) {
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  Block::OpListType &body = loop.getBody()->getOperations();
  if (!step || !llvm::isUInt<32>(*step) || !schedule.rings.empty() ||
      !llvm::hasNItemsOrLess(body, kMaxUnrolledOps) ||
      llvm::any_of(body, [](Operation &op) {
        return op.getNumRegions() > 0 || isa<tile::DotOp>(op);
      }))
    return 1;
  int64_t registers = 0;
  for (Operation *op : findEarlyLoads(loop, grid))
    if (auto load = dyn_cast<tile::LoadOp>(op))
      registers += llvm::divideCeilSigned(
          getBytes(load), 4 * schedule.grid.getThreads().count());
  return registers == 0 ? 1
                        : std::clamp<int64_t>(kMaxUnrolledRegisters / registers,
                                              1, kMaxUnroll);
}

/// Warps that meet in every iteration all wait for the same loads at the same
/// time, and memory then idles while they compute. A prefetch takes no
/// registers.
static bool gainsByPrefetch(Block *body, const Schedule &schedule) {
  return schedule.rings.empty() && !body->getOps<tile::ReduceOp>().empty();
}

/// Whether `tile` lies outside its tensor along `axis` once `loop` has ended.
static bool endsWithLoop(Value tile, int64_t axis, scf::ForOp loop) {
  if (auto permute = tile.getDefiningOp<tile::PermuteOp>())
    return endsWithLoop(permute.getSource(), permute.getOrder()[axis], loop);
  auto load = tile.getDefiningOp<tile::AccessOpInterface>();
  std::optional<unsigned> dim = load ? load.getDimAlong(axis) : std::nullopt;
  return dim && load.getOffsets()[*dim] == loop.getInductionVar() &&
         load.getExtents()[*dim] == loop.getUpperBound() &&
         load.getSteps()[*dim] == 1;
}

/// A sum in flight is never set to zero, unless its loop is empty. Code for
/// that case costs each item a move for each register, and the assembler time.
/// It can go if an iteration past the end would only multiply zeros.
static bool canRunPastEnd(scf::ForOp loop, const Schedule &schedule) {
  auto isHarmless = [&](Operation &op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    if (!dot)
      return isScalarArithmetic(&op) || schedule.getRing(&op) ||
             isa<tile::PermuteOp>(op);
    return schedule.getPlan(dot).getInFlight() &&
           endsWithLoop(dot.getA(), 1, loop) &&
           endsWithLoop(dot.getB(), 0, loop);
  };
  return isZero(loop.getLowerBound()) && loop.getNumResults() > 0 &&
         llvm::all_of(loop.getInitArgs(), isZero) &&
         llvm::all_of(loop.getYieldedValues(),
                      [&](Value sum) {
                        return sum.getDefiningOp<tile::DotOp>() &&
                               !loop.isDefinedOutsideOfLoop(sum);
                      }) &&
         llvm::all_of(loop.getBody()->without_terminator(), isHarmless);
}

void planLoops(tile::GridOp grid, Schedule &schedule) {
  MLIRContext *context = grid.getContext();
  grid.walk([&](scf::ForOp loop) {
    auto plan = LoopPlanAttr::get(context, /*items=*/false,
                                  chooseUnroll(loop, grid, schedule),
                                  gainsByPrefetch(loop.getBody(), schedule),
                                  canRunPastEnd(loop, schedule));
    if (plan != getLoopPlan(loop))
      schedule.setPlan(loop, plan);
  });
  grid.walk([&](tile::GridOp level) {
    if (schedule.grid.getPersistent() &&
        gainsByPrefetch(level.getBody(), schedule))
      schedule.setPlan(level, LoopPlanAttr::get(context, /*items=*/true,
                                                /*unroll=*/1, /*prefetch=*/true,
                                                /*never_empty=*/false));
  });
}

} // namespace tilec
