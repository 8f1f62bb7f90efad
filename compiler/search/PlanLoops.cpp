#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Sums.h"
#include "compiler/analysis/Views.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/RunAhead.h"
#include "compiler/search/Plan.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

constexpr int64_t kMaxUnroll = 8;
/// For loads in flight. A loop that only sums needs few others.
constexpr int64_t kMaxUnrolledRegisters = 32, kMaxSummedRegisters = 64;
/// Like items that are no longer do not win back the clearing of a counter.
constexpr int64_t kMaxDealtIterations = 8;
/// For each thread.
constexpr int64_t kMaxFetchedBytes = 8;
/// Longer bodies have enough to do, and would be slow to compile.
constexpr size_t kMaxUnrolledOps = 32;

/// A thread's registers for `load`. One that is spread over a tile of more axes
/// has a share of each of its own, in as many words as it has there.
static int64_t countHeld(tile::LoadOp load, int64_t threads) {
  int64_t registers = llvm::divideCeilSigned(getBytes(load), 4 * threads);
  ArrayRef<int64_t> own = tile::getShape(load.getType());
  for (Operation *op : getDependents(load, load->getBlock()))
    if (auto spread = dyn_cast<tile::BroadcastOp>(op);
        spread && std::cmp_greater(spread.getType().getRank(), own.size())) {
      double share = static_cast<double>(spread.getType().getNumElements()) /
                     static_cast<double>(threads),
             axes = static_cast<double>(own.size()) /
                    static_cast<double>(spread.getType().getRank());
      auto elements = static_cast<int64_t>(
          llvm::bit_floor<uint64_t>(std::llround(std::pow(share, axes))));
      int64_t words =
          llvm::divideCeilSigned(tile::getElementBytes(spread.getType()), 4);
      registers = std::max(registers, elements * words);
    }
  return registers;
}

/// A short body waits for memory in every iteration, since a thread has nothing
/// else to ask for. So several run as one, with all their loads first. A sum in
/// a branch may never run, and would take its registers all the same.
static int64_t chooseUnroll(scf::ForOp loop, tile::GridOp grid,
                            const Schedule &schedule) {
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  Block::OpListType &body = loop.getBody()->getOperations();
  if (!step || !llvm::isUInt<32>(*step) || !schedule.rings.empty() ||
      !llvm::hasNItemsOrLess(body, kMaxUnrolledOps) ||
      llvm::any_of(body, [&](Operation &op) {
        return isa<tile::ReduceOp>(op)
                   ? !onlySums(loop) || loop->getParentOfType<scf::IfOp>()
                   : op.getNumRegions() > 0 || isa<tile::DotOp>(op);
      }))
    return 1;
  int64_t registers = 0;
  for (Operation *op : findEarlyLoads(loop, grid))
    if (auto load = dyn_cast<tile::LoadOp>(op))
      registers += countHeld(load, schedule.grid.getThreads().count());
  int64_t most = loop.getOps<tile::StoreOp>().empty() ? kMaxSummedRegisters
                                                      : kMaxUnrolledRegisters;
  return registers == 0 || registers >= kMaxUnrolledRegisters
             ? 1
             : std::clamp<int64_t>(most / registers, 1, kMaxUnroll);
}

/// Warps that meet in every iteration all wait for the same loads at the same
/// time, and memory then idles while they compute. A prefetch takes no
/// registers.
static void planPrefetches(Block &body, tile::GridOp grid, Schedule &schedule) {
  if (!schedule.rings.empty() ||
      llvm::none_of(
          body, llvm::IsaPred<tile::ReduceOp, tile::ScanOp, tile::ConcatOp>))
    return;
  for (tile::LoadOp load : body.getOps<tile::LoadOp>()) {
    // What other items read too is in the cache already.
    ScalarSlice slice(grid);
    slice.add(load);
    if (!isMadeIn(load.getMemory(), grid) &&
        llvm::all_of(grid.getBody()->getArguments(),
                     [&](Value index) { return slice.contains(index); }))
      schedule.setPlan(load, PrefetchAttr::get(grid.getContext()));
  }
}

/// Whether a matrix will want all of `tile` in every row, so that each thread
/// holds much of it. What a scan works on is not held so.
static bool spreadsAlongRows(Value tile) {
  SetVector<Value> kin;
  kin.insert(tile);
  bool spreads = false;
  for (size_t next = 0; next < kin.size(); ++next) {
    for (Operation *user : kin[next].getUsers()) {
      if (isa<tile::ScanOp>(user))
        return false;
      auto broadcast = dyn_cast<tile::BroadcastOp>(user);
      if (broadcast && broadcast.getType().getNumElements() >
                           llvm::product_of(tile::getShape(tile)))
        spreads |=
            tile::getShape(broadcast.getSource()).back() > 1 &&
            broadcast.getAxes().back() + 1 == broadcast.getType().getRank();
      else if (user->getNumResults() == 1 &&
               isa<RankedTensorType>(user->getResult(0).getType()))
        kin.insert(user->getResult(0));
    }
  }
  return spreads;
}

/// Dots would wait a whole trip to memory for a small load that no ring
/// delivers.
static bool gainsByFetchingAhead(tile::LoadOp load, const Schedule &schedule) {
  return llvm::any_of(getDependents(load, load->getBlock()),
                      llvm::IsaPred<tile::DotOp>) &&
         getBytes(load) <=
             kMaxFetchedBytes * schedule.grid.getThreads().count() &&
         (tile::getShape(load.getType()).empty() || !spreadsAlongRows(load));
}

/// Where there is no producer, operands that no ring delivers wait in the
/// registers that are left.
static void fetchOperandsAhead(scf::ForOp loop, tile::GridOp grid,
                               Schedule &schedule) {
  int64_t spare = schedule.grid.getRoles().getConsumerRegisters() -
                  kSpareRegisters - countRegisters(grid, schedule);
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>()) {
    if (!canFetchAhead(load, grid, schedule) ||
        llvm::none_of(getDependents(load, load->getBlock()),
                      llvm::IsaPred<tile::DotOp>))
      continue;
    // One that goes straight to shared memory gives its registers to the next.
    bool isStaged =
        llvm::all_of(getUsersPastViews(load), llvm::IsaPred<tile::DotOp>);
    int64_t more =
        isStaged ? 0 : getBytes(load) / 4 / schedule.grid.getThreads().count();
    if (more > spare + (isStaged ? kSpareRegisters : 0))
      continue;
    spare -= more;
    schedule.setPlan(load, FetchAheadAttr::get(grid.getContext()));
  }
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
           endsWithLoop(dot.getA(), dot.getType().getRank() - 1, loop) &&
           endsWithLoop(dot.getB(), dot.getType().getRank() - 2, loop);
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

/// The one loop of dots of items that are claimed, though they are alike and
/// need no order. Null for others.
static scf::ForOp findLikeLoop(tile::GridOp grid, const Schedule &schedule) {
  SmallVector<scf::ForOp> loops;
  grid.walk([&](scf::ForOp loop) {
    if (anyWithin(loop, llvm::IsaPred<tile::DotOp>))
      loops.push_back(loop);
  });
  bool areAlike =
      loops.size() == 1 && !grid.getInnerGrid() &&
      llvm::none_of(loops.front()->getOperands().take_front(3),
                    [&](Value bound) { return isMadeIn(bound, grid); });
  return schedule.grid.getClaiming() && areAlike &&
                 !anyWithin(grid, isUnorderedAdd)
             ? loops.front()
             : nullptr;
}

void planLoops(tile::GridOp grid, Schedule &schedule) {
  MLIRContext *context = grid.getContext();
  scf::ForOp like = findLikeLoop(grid, schedule);
  grid.walk([&](scf::ForOp loop) {
    if (!loop.getOps<tile::DotOp>().empty())
      for (tile::LoadOp load : loop.getOps<tile::LoadOp>())
        if (gainsByFetchingAhead(load, schedule) &&
            canFetchAhead(load, grid, schedule))
          schedule.setPlan(load, FetchAheadAttr::get(context));
    if (!schedule.getTarget().getLimits().hasProducers &&
        !loop.getOps<tile::DotOp>().empty())
      fetchOperandsAhead(loop, grid, schedule);
    int64_t unroll = chooseUnroll(loop, grid, schedule);
    if (unroll == 1 && loop.getOps<tile::DotOp>().empty())
      planPrefetches(*loop.getBody(), grid, schedule);
    auto plan = LoopPlanAttr::get(context, /*items=*/false, unroll,
                                  canRunPastEnd(loop, schedule),
                                  loop == like ? kMaxDealtIterations : 0);
    if (plan != getLoopPlan(loop))
      schedule.setPlan(loop, plan);
  });
  if (schedule.grid.getPersistent())
    grid.walk([&](tile::GridOp level) {
      planPrefetches(*level.getBody(), grid, schedule);
    });
}

} // namespace tilec
