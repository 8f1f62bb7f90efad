#include "compiler/schedule/EmptyLoops.h"

#include "compiler/schedule/ScalarSlice.h"
#include "compiler/transforms/Analysis.h"
#include "compiler/transforms/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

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

} // namespace tilec
