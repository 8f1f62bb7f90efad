#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FUSEACCUMULATORS
#include "compiler/transforms/Passes.h.inc"

/// `(a @ b).T` is `b.T @ a.T`, which can take an addend.
static void transposeOperands(tile::PermuteOp permute) {
  auto dot = permute.getSource().getDefiningOp<tile::DotOp>();
  if (!dot || !dot->hasOneUse() || !isZero(dot.getAcc()) ||
      !llvm::equal(permute.getOrder(), std::array{1, 0}) ||
      !permute->hasOneUse() ||
      !isa<arith::AddFOp, arith::AddIOp>(*permute->user_begin()))
    return;
  TileBuilder b(dot);
  auto transpose = [&](Value matrix) {
    return b.createOrFold<tile::PermuteOp>(matrix, permute.getOrder());
  };
  Value left = transpose(dot.getB()), right = transpose(dot.getA());
  dot->setOperands({left, right, b.zero(permute.getType())});
  dot->getResult(0).setType(permute.getType());
  permute.replaceAllUsesWith(dot.getResult());
  permute.erase();
}

/// The dots of `block` whose sum is `value`, the last first, if it has no other
/// term and nothing else reads them.
static SmallVector<tile::DotOp> findChain(Value value, Block *block) {
  SmallVector<tile::DotOp> chain;
  for (; !isZero(value); value = chain.back().getAcc()) {
    auto dot = value.getDefiningOp<tile::DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != block)
      return {};
    chain.push_back(dot);
  }
  return chain;
}

static void fuseIntoDots(Operation *add) {
  for (unsigned side : {1, 0}) {
    SmallVector<tile::DotOp> chain =
        findChain(add->getOperand(side), add->getBlock());
    // To fill the sums with a bias takes as long as to add it, and would hold
    // the dot back in every iteration.
    if (chain.empty() ||
        (add->getOperand(1 - side).getDefiningOp<tile::BroadcastOp>() &&
         add->getParentOfType<LoopLikeOpInterface>()))
      continue;
    for (tile::DotOp dot : llvm::reverse(chain))
      dot->moveBefore(add);
    chain.back().getAccMutable().assign(add->getOperand(1 - side));
    add->replaceAllUsesWith(chain.front());
    add->erase();
    return;
  }
}

/// If all that a loop does with a value is to subtract dots, it carries the
/// value's negative and adds them.
static void addInsteadOfSubtracting(scf::ForOp loop, BlockArgument carried) {
  SmallVector<Operation *> steps;
  Value sum = carried;
  while (sum.hasOneUse()) {
    Operation *user = *sum.user_begin();
    if (!isa<arith::SubFOp, arith::SubIOp>(user) ||
        user->getOperand(0) != sum ||
        !user->getOperand(1).getDefiningOp<tile::DotOp>())
      break;
    steps.push_back(user);
    sum = user->getResult(0);
  }
  if (steps.empty() || !sum.hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried)->get() != sum)
    return;

  TileBuilder b(loop);
  bool isFloat = isa<arith::SubFOp>(steps.front());
  auto negate = [&](Value value) {
    Value zero = b.zero(value.getType());
    return isFloat ? b.apply<arith::SubFOp>(zero, value) : b.sub(zero, value);
  };
  OpOperand *initial = loop.getTiedLoopInit(carried);
  initial->set(negate(initial->get()));
  b.setInsertionPointAfter(loop);
  Value result = loop.getTiedLoopResult(carried), negated = negate(result);
  result.replaceAllUsesExcept(negated, negated.getDefiningOp());
  for (Operation *step : steps) {
    b.setInsertionPoint(step);
    Value left = step->getOperand(0), dot = step->getOperand(1);
    step->getResult(0).replaceAllUsesWith(
        isFloat ? b.apply<arith::AddFOp>(left, dot) : b.add(left, dot));
    step->erase();
  }
}

namespace {
struct FuseAccumulators : impl::FuseAccumulatorsBase<FuseAccumulators> {
  void runOnOperation() override {
    getOperation()->walk(transposeOperands);
    getOperation()->walk([](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        addInsteadOfSubtracting(loop, carried);
    });
    getOperation()->walk([](Operation *op) {
      if (isa<arith::AddFOp, arith::AddIOp>(op))
        fuseIntoDots(op);
    });
  }
};
} // namespace
} // namespace tilec
