// Attention's two dots form a chain: the second waits for a softmax, which
// waits for the first, so the tensor cores idle in between. But nothing waits
// for the second dot except its own accumulator. It can run an iteration late,
// while the next softmax does.

#include "compiler/schedule/Plan.h"
#include "compiler/schedule/Registers.h"

#include "compiler/transforms/Analysis.h"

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
  for (size_t next = 0; next < dependents.size(); ++next)
    addUsers(dependents[next]->getUsers());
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
  return isa<tile::PermuteOp>(source)
             ? canArriveLate(source->getOperand(0), loop)
             : source->hasAttr(kStagingAttr);
}

static bool canDefer(tile::DotOp dot, scf::ForOp loop) {
  if (!getPlan(dot).getAInRegisters() || !dot->hasOneUse() ||
      *dot->user_begin() != loop.getBody()->getTerminator() ||
      !canArriveLate(dot.getB(), loop))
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

SmallVector<tile::DotOp> chooseDeferredDots(scf::ForOp loop,
                                            int64_t registers) {
  SmallVector<tile::DotOp> early, late;
  registers -= kSpareRegisters;
  WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    if (!dot)
      return WalkResult(failure(isa<LoopLikeOpInterface>(op)));
    if (op->getParentOp() != loop ||
        getPlan(dot).getEngine() != DotEngine::Wgmma)
      return WalkResult::interrupt();
    (canDefer(dot, loop) ? late : early).push_back(dot);
    registers -= countRegistersInFlight(dot);
    return WalkResult::advance();
  });
  // Dots that do not wait for each other overlap within an iteration.
  auto leadsToAll = [&](tile::DotOp first) {
    SetVector<Operation *> dependents = getDependents(first, loop.getBody());
    return llvm::all_of(
        late, [&](tile::DotOp last) { return dependents.contains(last); });
  };
  if (walk.wasInterrupted() || early.empty() || registers < 0 ||
      !llvm::all_of(early, leadsToAll))
    return {};
  return late;
}

} // namespace tilec
