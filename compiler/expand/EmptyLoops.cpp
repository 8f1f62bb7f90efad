#include "compiler/expand/EmptyLoops.h"

#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

void guardAgainstEmpty(scf::ForOp loop) {
  TileBuilder b(loop);
  auto guard =
      scf::IfOp::create(b, loop.getResultTypes(),
                        b.slt(loop.getLowerBound(), loop.getUpperBound()),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  loop->replaceAllUsesWith(guard);
  loop->moveBefore(guard.thenBlock(), guard.thenBlock()->end());
  b.setInsertionPointToEnd(guard.elseBlock());
  SmallVector<Value> unchanged(loop.getInitArgs());
  if (getLoopPlan(loop).getNeverEmpty())
    for (Value &value : unchanged)
      value = ub::PoisonOp::create(b, value.getType());
  scf::YieldOp::create(b, unchanged);
}

} // namespace tilec
