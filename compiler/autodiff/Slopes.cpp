#include "compiler/autodiff/Slopes.h"

#include "compiler/autodiff/Activity.h"
#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Forward.h"
#include "compiler/autodiff/Nest.h"
#include "compiler/autodiff/Normalize.h"
#include "compiler/autodiff/Partials.h"

using namespace mlir;

namespace tilec::autodiff {

/// Otherwise an element would have a derivative by each of the others.
static LogicalResult checkElementwise(Block &body) {
  Activity activity(body, body.getArgument(0));
  auto varies = [&](Value value) { return activity.varies(value); };
  WalkResult walked = body.walk([&](Operation *op) {
    bool mixes = llvm::any_of(op->getOperands(), varies) &&
                 !op->hasTrait<OpTrait::Elementwise>() &&
                 !isa<scf::SCFDialect>(op->getDialect()) &&
                 !isa<diff::YieldOp, tile::BroadcastOp, tile::MaskOp>(op);
    if (!mixes && !isa<tile::StoreOp, tile::AtomicOp>(op))
      return WalkResult::advance();
    emitRefusal(op->getLoc(), "the function of 'derivative' may only compute "
                              "with each element alone, and store nothing");
    return WalkResult::interrupt();
  });
  return failure(walked.wasInterrupted());
}

LogicalResult expandDerivatives(func::FuncOp kernel, bool isLast) {
  SmallVector<diff::DerivativeOp> innerFirst;
  kernel.walk([&](diff::DerivativeOp op) { innerFirst.push_back(op); });
  if (innerFirst.empty())
    return success();
  for (diff::DerivativeOp op : innerFirst) {
    Block &body = op.getBody().front();
    takeMeanings(op);
    if (failed(checkElementwise(body)))
      return failure();
    Builder b(op);
    Operation *end = body.getTerminator();
    Value slope =
        b.convert(addTangents(b, body), getElementTypeOrSelf(op.getType()));
    end->setOperand(0, slope);
    retireDeclarations(op,
                       isLast && !op->getParentOfType<diff::DerivativeOp>());
    IRRewriter(b).inlineBlockBefore(&body, op, op.getPoint());
    op.replaceAllUsesWith(end->getOperand(0));
    end->erase();
    op.erase();
  }
  simplify(kernel);
  return refuseMissing(kernel);
}

} // namespace tilec::autodiff
