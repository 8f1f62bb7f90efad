#include "compiler/analysis/Sums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilec {

static std::optional<arith::AtomicRMWKind> getKind(OperationName name) {
  using enum arith::AtomicRMWKind;
  return llvm::StringSwitch<std::optional<arith::AtomicRMWKind>>(
             name.getStringRef())
      .Case(arith::AddFOp::getOperationName(), addf)
      .Case(arith::AddIOp::getOperationName(), addi)
      .Case(arith::MaximumFOp::getOperationName(), maximumf)
      .Case(arith::MinimumFOp::getOperationName(), minimumf)
      .Case(arith::MaxSIOp::getOperationName(), maxs)
      .Case(arith::MinSIOp::getOperationName(), mins)
      .Case(arith::MaxUIOp::getOperationName(), maxu)
      .Case(arith::MinUIOp::getOperationName(), minu)
      .Default(std::nullopt);
}

Operation *getCombiner(tile::ReduceOp reduce) {
  Block *body = reduce.getBody();
  Operation *op = &body->front();
  bool isPlain = reduce.getCommutative() && reduce.getNumResults() == 1 &&
                 getKind(op->getName()) &&
                 op->getNextNode() == body->getTerminator() &&
                 op->hasOneUse() &&
                 std::ranges::is_permutation(
                     llvm::to_vector_of<Value>(op->getOperands()),
                     llvm::to_vector_of<Value>(body->getArguments()));
  return isPlain ? op : nullptr;
}

/// The op that takes `use` one term further, if it does.
static std::optional<OperationName> findStep(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto inner = dyn_cast<scf::ForOp>(user)) {
    BlockArgument carried = inner.getTiedLoopRegionIterArg(&use);
    return carried ? findCombiner(carried) : std::nullopt;
  }
  if (auto dot = dyn_cast<tile::DotOp>(user);
      dot && &use == &dot.getAccMutable())
    return OperationName(getElementTypeOrSelf(dot).isFloat()
                             ? arith::AddFOp::getOperationName()
                             : arith::AddIOp::getOperationName(),
                         user->getContext());
  return getKind(user->getName()) ? std::optional(user->getName())
                                  : std::nullopt;
}

std::optional<OperationName> findCombiner(BlockArgument carried) {
  auto loop = cast<scf::ForOp>(carried.getOwner()->getParentOp());
  std::optional<OperationName> combiner;
  for (Value sum = carried; sum.hasOneUse();) {
    OpOperand &use = *sum.use_begin();
    if (&use == loop.getTiedLoopYieldedValue(carried))
      return combiner;
    std::optional<OperationName> step = findStep(use);
    if (!step || combiner.value_or(*step) != step ||
        use.getOwner()->getParentOp() != loop)
      break;
    combiner = step;
    auto inner = dyn_cast<scf::ForOp>(use.getOwner());
    sum = inner ? inner.getTiedLoopResult(&use) : use.getOwner()->getResult(0);
  }
  return std::nullopt;
}

bool onlySums(scf::ForOp loop) {
  return loop.getNumResults() > 0 &&
         llvm::all_of(loop.getRegionIterArgs(), [](BlockArgument carried) {
           return findCombiner(carried).has_value();
         });
}

bool isDeferred(tile::ReduceOp reduce) {
  auto loop = dyn_cast<scf::ForOp>(reduce->getParentOp());
  Operation *combiner = getCombiner(reduce);
  return loop && combiner && onlySums(loop) &&
         llvm::all_of(reduce->getUsers(), [&](Operation *user) {
           return user->getName() == combiner->getName();
         });
}

TypedAttr getIdentity(OperationName combiner, Type element) {
  OpBuilder b(element.getContext());
  return arith::getIdentityValueAttr(*getKind(combiner), element, b,
                                     b.getUnknownLoc());
}

} // namespace tilec
