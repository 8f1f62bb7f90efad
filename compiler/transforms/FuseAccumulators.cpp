#include "compiler/transforms/Analysis.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FUSEACCUMULATORS
#include "compiler/transforms/Passes.h.inc"

static void fuseIntoDot(Operation *add) {
  for (unsigned side : {1, 0}) {
    auto dot = add->getOperand(side).getDefiningOp<tile::DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != add->getBlock() ||
        !isZero(dot.getAcc()))
      continue;
    dot->moveBefore(add);
    dot.getAccMutable().assign(add->getOperand(1 - side));
    add->replaceAllUsesWith(dot);
    add->erase();
    return;
  }
}

namespace {
struct FuseAccumulators : impl::FuseAccumulatorsBase<FuseAccumulators> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<arith::AddFOp, arith::AddIOp>(op))
        fuseIntoDot(op);
    });
  }
};
} // namespace
} // namespace tilec
