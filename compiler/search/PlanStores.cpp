#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Revisits.h"
#include "compiler/analysis/Views.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// One piece of a bulk store is filled while the one before it is sent.
constexpr int64_t kStoreSlots = 2;
/// Threads store narrower rows faster.
constexpr int64_t kNarrowestRowBytes = 32;

/// All of a warp's stores go through the same slots, which are aligned.
int64_t countStoreBytes(int64_t warps) {
  return (kStoreSlots * warps * kStoreSlotBytes) + 1024;
}

/// Whether a work item is done with one op, and releases, before it starts the
/// other.
static bool alwaysReleasesBetween(Operation *one, Operation *other,
                                  tile::GridOp grid) {
  one = grid.getBody()->findAncestorOpInBlock(*one);
  other = grid.getBody()->findAncestorOpInBlock(*other);
  if (one != other && other->isBeforeInBlock(one))
    std::swap(one, other);
  return std::any_of(
      one->getIterator(), other->getIterator(),
      [&](Operation &op) { return &op != one && releases(&op); });
}

/// Whether `write`, a store or an add, may finish after the ops that follow it,
/// up to the next release.
static bool canFinishLate(tile::AccessOpInterface write, tile::GridOp grid,
                          const Schedule &schedule) {
  bool adds = isUnorderedAdd(write);
  if (!adds && (!isa<tile::StoreOp>(write) || mayRevisit(write, grid)))
    return false;
  return !anyWithin(grid, [&](Operation *op) {
    auto other = dyn_cast<tile::AccessOpInterface>(op);
    // A ring has all of its tile before any warp goes on.
    return other && other != write &&
           !(schedule.getRing(other) && haveSamePlace(other, write) &&
             other->getBlock() == write->getBlock() &&
             other->isBeforeInBlock(write)) &&
           (mayPrecede(other, write) || mayPrecede(write, other)) &&
           !areApart(other, write) && !(adds && isUnorderedAdd(other)) &&
           mayAlias(other.getMemory(), write.getMemory()) &&
           !alwaysReleasesBetween(write, other, grid);
  });
}

static void planStore(tile::AccessOpInterface write, tile::GridOp grid,
                      Schedule &schedule, int64_t slots) {
  Offers<CopyKind> offers = schedule.getTarget().listCopies(write);
  CopyKind best = offers.ways.front();
  if (!offers.refused.empty())
    return refuse(write, offers.refused, offers.cause, schedule);
  if (!best.isBulk())
    return;
  if (tile::getShape(write.getTile())[getContiguity(write)->axis] *
          tile::getElementBytes(write.getTile().getType()) <
      kNarrowestRowBytes)
    return refuse(write, best.getName(),
                  "its rows have under " + Twine(kNarrowestRowBytes) +
                      " bytes; store longer ones",
                  schedule);
  if (slots < 1)
    return refuse(write, best.getName(),
                  "shared memory is full; use smaller tiles", schedule);
  if (!canFinishLate(write, grid, schedule) ||
      isMadeIn(write.getMemory(), grid))
    return refuse(write, best.getName(),
                  "another access may reach the same place; store each place "
                  "once, to a tensor of its own",
                  schedule);
  bool mayBeCut =
      !write.getLengths().empty() || !write.getSpanFacts().neverNegative;
  schedule.setPlan(write, StorePlanAttr::get(write.getContext(), best, slots,
                                             mayBeCut, /*piece=*/Type()));
}

void planStores(tile::GridOp grid, Schedule &schedule, int64_t spareBytes) {
  bool hasDots = false;
  DenseSet<Value> written;
  spareBytes -= countStoreBytes(schedule.grid.getWarps());
  grid.walk([&](tile::DotOp dot) {
    hasDots = true;
    for (Value operand : listWrittenOperands(dot, schedule))
      spareBytes -= written.insert(findView(operand).whole).second
                        ? getBytes(operand)
                        : 0;
  });
  int64_t slots =
      std::min(kStoreSlots,
               kStoreSlots +
                   llvm::divideFloorSigned(
                       spareBytes, schedule.grid.getWarps() * kStoreSlotBytes));
  grid.walk([&](tile::AccessOpInterface write) {
    if (!isa<tile::StoreOp>(write) && !isUnorderedAdd(write))
      return;
    // Threads that have no dots to get on with keep local memory busy enough.
    bool mayGoInBulk =
        schedule.grid.getItemCtas() == 1 &&
        ((hasDots && !schedule.rings.empty()) || mayReachPeer(write));
    // A thread's atomic takes one element, however it is aligned.
    if (!mayGoInBulk && !isa<tile::StoreOp>(write))
      return;
    if (!refuseIfNarrow(write, schedule) && mayGoInBulk)
      planStore(write, grid, schedule, slots);
  });
}

} // namespace tilec
