// Attention's two dots form a chain: the second waits for a softmax, which
// waits for the first, so the tensor cores idle in between. But nothing waits
// for the second dot except its own accumulator. It can run an iteration late,
// while the next softmax does.

#include "compiler/schedule/Plan.h"
#include "compiler/schedule/Registers.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static DotPlanAttr getPlan(tile::DotOp dot) {
  return dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr);
}

SetVector<Operation *> getDependents(Value value, Block *block) {
  SetVector<Operation *> dependents;
  auto addUsers = [&](auto users) {
    for (Operation *user : users)
      if (!user->hasTrait<OpTrait::IsTerminator>() || user->getBlock() != block)
        dependents.insert(block->findAncestorOpInBlock(*user));
  };
  addUsers(value.getUsers());
  size_t next = 0;
  while (next < dependents.size())
    addUsers(dependents[next++]->getUsers());
  return dependents;
}

/// Whether `tile` can reach its one user an iteration late, through no
/// register.
static bool canArriveLate(Value tile, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(tile))
    return true;
  Operation *source = tile.getDefiningOp();
  if (!source || !tile.hasOneUse())
    return false;
  if (isa<tile::PermuteOp>(source))
    return canArriveLate(source->getOperand(0), loop);
  return source->hasAttr(kStagingAttr) &&
         !cast<tile::AccessOpInterface>(source).isGather();
}

static bool canDefer(tile::DotOp dot, scf::ForOp loop) {
  if (!getPlan(dot).getAInRegisters() || !dot->hasOneUse() ||
      *dot->user_begin() != loop.getBody()->getTerminator() ||
      !canArriveLate(dot.getB(), loop))
    return false;
  // Its load would come after a signal that lets others overwrite the tile.
  if (anyWithin(loop, releases))
    return false;
  Value sum = loop.getRegionIterArg(dot->use_begin()->getOperandNumber());
  return llvm::all_of(getDependents(sum, loop.getBody()), [&](Operation *op) {
    return op == dot || (isMemoryEffectFree(op) && !isa<tile::DotOp>(op));
  });
}

/// What `dot` holds while it is in flight.
static int64_t countRegistersInFlight(tile::DotOp dot) {
  DotPlanAttr plan = getPlan(dot);
  const Layout &layout = plan.getLayout().getValue();
  int64_t sums = dot.getAcc().getDefiningOp<tile::DotOp>() ? 0 : 1;
  if (sumsInParts(dot) && !isZero(dot.getAcc()))
    ++sums;
  return (sums * layout.count(Unit::Register)) +
         (plan.getAInRegisters() ? countOperandRegisters(dot, layout) : 0);
}

/// The dots of `loop` that should run an iteration late.
static SmallVector<tile::DotOp> chooseDeferred(ArrayRef<tile::DotOp> dots,
                                               scf::ForOp loop) {
  SmallVector<tile::DotOp> early, late;
  for (tile::DotOp dot : dots)
    (canDefer(dot, loop) ? late : early).push_back(dot);
  // Dots that do not wait for each other overlap within an iteration.
  auto leadsToAll = [&](tile::DotOp first) {
    SetVector<Operation *> dependents = getDependents(first, loop.getBody());
    return llvm::all_of(
        late, [&](tile::DotOp last) { return dependents.contains(last); });
  };
  if (early.empty() || !llvm::all_of(early, leadsToAll))
    return {};
  return late;
}

/// Whether `dots` take so long beside the arithmetic that makes `last`'s
/// operand that it needs no hiding. Warpgroups then do better to mix their
/// WGMMAs.
static bool dwarfsArithmetic(ArrayRef<tile::DotOp> dots, tile::DotOp last) {
  // The bytes that are multiplied for each element, at head dimension 128.
  constexpr int64_t kBalancedBytes = 512;
  int64_t bytes = 0;
  for (tile::DotOp dot : dots)
    bytes += dot.getType().getNumElements() *
             tile::getShape(dot.getA()).back() *
             tile::getElementBytes(dot.getA().getType());
  return bytes > kBalancedBytes * llvm::product_of(tile::getShape(last.getA()));
}

OverlapChoice chooseOverlap(scf::ForOp loop, int64_t registers) {
  SmallVector<tile::DotOp> dots;
  registers -= kSpareRegisters;
  WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    if (!dot)
      return WalkResult(failure(isa<LoopLikeOpInterface>(op)));
    if (op->getParentOp() != loop ||
        getPlan(dot).getEngine() != DotEngine::Wgmma)
      return WalkResult::interrupt();
    dots.push_back(dot);
    registers -= countRegistersInFlight(dot);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || registers < 0)
    return {};

  OverlapChoice choice;
  choice.deferred = chooseDeferred(dots, loop);
  choice.takeTurns = !choice.deferred.empty() &&
                     !dwarfsArithmetic(dots, choice.deferred.front());
  // Shared memory is nearly as busy as the tensor cores, so a left operand that
  // every iteration reads is worth its registers. A sum that stays in flight
  // from one iteration to the next needs its operands in shared memory.
  for (tile::DotOp dot : dots) {
    int64_t size =
        countOperandRegisters(dot, getPlan(dot).getLayout().getValue());
    if (!loop.isDefinedOutsideOfLoop(dot.getA()) || !isZero(dot.getAcc()) ||
        dot.getA().getDefiningOp<tile::PermuteOp>() || size > registers)
      continue;
    registers -= size;
    choice.stationary.push_back(dot);
  }
  return choice;
}

} // namespace tilec
