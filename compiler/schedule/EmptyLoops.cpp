#include "compiler/schedule/EmptyLoops.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/ScalarSlice.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// On a loop that always runs at least once.
constexpr StringLiteral kNeverEmptyAttr = "tilegpu.never_empty";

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

void runAtLeastOnce(scf::ForOp loop) {
  if (!isZero(loop.getLowerBound()) || loop.getNumResults() != 1 ||
      !isZero(loop.getInitArgs().front()))
    return;
  auto dot = loop.getYieldedValues().front().getDefiningOp<tile::DotOp>();
  auto isHarmless = [&](Operation &op) {
    return &op == dot || isScalarArithmetic(&op) || op.hasAttr(kStagingAttr) ||
           isa<tile::PermuteOp>(op);
  };
  if (!dot || dot.getAcc() != loop.getRegionIterArg(0) ||
      dot->getAttrOfType<DotPlanAttr>(kDotPlanAttr).getEngine() !=
          DotEngine::Wgmma ||
      !llvm::all_of(loop.getBody()->without_terminator(), isHarmless) ||
      !endsWithLoop(dot.getA(), 1, loop) || !endsWithLoop(dot.getB(), 0, loop))
    return;
  TileBuilder b(loop);
  loop.setUpperBound(b.smax(loop.getUpperBound(), 1));
  loop->setAttr(kNeverEmptyAttr, b.getUnitAttr());
}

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
  if (loop->hasAttr(kNeverEmptyAttr))
    for (Value &value : unchanged)
      value = ub::PoisonOp::create(b, value.getType());
  scf::YieldOp::create(b, unchanged);
}

} // namespace tilec
