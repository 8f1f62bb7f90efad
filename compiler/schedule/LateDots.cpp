#include "compiler/schedule/LateDots.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Views.h"
#include "compiler/schedule/SharedBytes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// A tile of up to this share of an operand, such as its scales, may wait in
/// registers for the next iteration.
constexpr int64_t kSmallShare = 16;

/// Whether `op` is arithmetic on tiles that needs no other op's memory.
static bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
         !isa<tile::DotOp>(op);
}

/// Whether `tile` can reach a late dot with no large part of it in registers.
static bool canArriveLate(Value tile, tile::DotOp dot,
                          const Schedule &schedule) {
  if (!isMadeIn(tile, getLoopRound(dot->getBlock())) ||
      kSmallShare * getBytes(tile) <= getBytes(dot.getB()))
    return true;
  Operation *source = tile.getDefiningOp();
  if (!source || source->getBlock() != dot->getBlock())
    return false;
  if (schedule.getRing(source))
    return !cast<tile::AccessOpInterface>(source).isGather();
  return tile.hasOneUse() && isMovable(source) &&
         llvm::all_of(source->getOperands(), [&](Value operand) {
           return canArriveLate(operand, dot, schedule);
         });
}

bool canRunLate(tile::DotOp dot, const Schedule &schedule) {
  DotPlanAttr plan = schedule.getPlan(dot);
  Block *block = dot->getBlock();
  if (!plan.getBy().isAsynchronous() || !plan.getAInRegisters() ||
      !dot->hasOneUse() || *dot->user_begin() != block->getTerminator())
    return false;
  std::optional<Recurrence> sum = findRecurrence(*dot->use_begin());
  // Its load would come after a signal that lets others overwrite the tile.
  if (!sum || anyWithin(getLoopRound(block), releases))
    return false;

  // A buffer that threads write has no second stage for an earlier dot.
  tile::LoadOp ready = findReadyLoad(dot.getBMutable(), schedule);
  Value operand = findView(dot.getB()).whole;
  if (!ready && isMadeIn(operand, getLoopRound(block)) &&
      (operand.getParentBlock() != block ||
       getUsersPastViews(operand).size() > 1))
    return false;
  SetVector<Operation *> dependents = getDependents(sum->earlier, block);
  return canArriveLate(ready ? ready.getTile() : dot.getB(), dot, schedule) &&
         !dependents.contains(operand.getDefiningOp()) &&
         llvm::all_of(dependents, [&](Operation *op) {
           return op == dot ||
                  (isMemoryEffectFree(op) && !isa<tile::DotOp>(op));
         });
}

bool canStayInFlight(Block &block, const Schedule &schedule) {
  auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
  return loop &&
         llvm::all_of(block.getOps<tile::DotOp>(), [&](tile::DotOp dot) {
           DotPlanAttr plan = schedule.getPlan(dot);
           // The stage that it reads is held while the next one is awaited.
           auto outlivesIteration = [&](OpOperand &operand) {
             tile::LoadOp load = findReadyLoad(operand, schedule);
             return loop.isDefinedOutsideOfLoop(
                        findView(operand.get()).whole) ||
                    (load && schedule.getRing(load).getMinStages() > 1);
           };
           // Its sum comes straight from the iteration before, and goes to the
           // next.
           Value first = dot.getAcc(), last = dot;
           while (first.hasOneUse() && first.getDefiningOp<tile::DotOp>())
             first = first.getDefiningOp<tile::DotOp>().getAcc();
           while (last.hasOneUse() && isa<tile::DotOp>(*last.user_begin()))
             last = last.user_begin()->getResult(0);
           return plan.getBy().isAsynchronous() && !plan.getAInRegisters() &&
                  !hasShortSum(dot, plan.getBy()) && first.hasOneUse() &&
                  last.hasOneUse() &&
                  *last.user_begin() == block.getTerminator() &&
                  first == loop.getRegionIterArg(
                               last.use_begin()->getOperandNumber()) &&
                  outlivesIteration(dot.getAMutable()) &&
                  outlivesIteration(dot.getBMutable());
         });
}

LateOps::LateOps(ArrayRef<tile::DotOp> dots, const Schedule &schedule) {
  if (dots.empty())
    return;
  ops.insert(dots.begin(), dots.end());
  // A left operand and a sum wait in registers.
  auto isLateUse = [&](OpOperand &use) {
    auto dot = dyn_cast<tile::DotOp>(use.getOwner());
    return contains(use.getOwner()) && (!dot || &use == &dot.getBMutable());
  };
  Block *block = dots.front()->getBlock();
  for (Operation &op : llvm::reverse(block->without_terminator()))
    if ((isMovable(&op) || schedule.getRing(&op)) && !op.use_empty() &&
        llvm::all_of(op.getUses(), isLateUse))
      ops.insert(&op);

  DenseSet<int64_t> readEarly;
  SetVector<int64_t> readLate;
  for (tile::LoadOp load : block->getOps<tile::LoadOp>()) {
    auto plan = schedule.getPlan<LoadPlanAttr>(load);
    if (plan && !contains(load))
      readEarly.insert(plan.getRing());
    if (plan && llvm::any_of(getUsersPastViews(load),
                             [&](Operation *user) { return contains(user); }))
      readLate.insert(plan.getRing());
  }
  for (int64_t ring : readLate)
    if (readEarly.contains(ring))
      held.insert(ring);
}

} // namespace tilec
