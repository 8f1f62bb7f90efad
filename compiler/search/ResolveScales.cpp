#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Scales.h"
#include "compiler/search/Plan.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static bool takesScales(const MmaOffer &way, tile::DotOp dot) {
  int64_t columns = countColumns(way.layout, dot.getType().getElementType());
  for (auto [axis, scaled] : llvm::enumerate(findScaled(dot))) {
    Type scales = scaled.getScales().getType();
    std::optional<Layout> layout = way.kind.getScaleLayout(
        way.layout, axis, tile::getShape(scales)[1] / 4);
    if (!layout)
      return false;
    columns += llvm::alignTo(
        countColumns(*layout, getElementTypeOrSelf(scales)), kColumnAlignment);
  }
  return way.kind.getColumns() == 0 || columns <= way.kind.getColumns();
}

void resolveScales(tile::GridOp grid, const Target &target, int64_t warps) {
  if (!anyWithin(grid, llvm::IsaPred<tile::ScaledOp>))
    return;
  std::function<bool(Operation *)> isTaken = [&](Operation *user) {
    if (isa<tile::PermuteOp>(user))
      return llvm::all_of(user->getUsers(), isTaken);
    auto dot = dyn_cast<tile::DotOp>(user);
    return dot && !findScaled(dot).empty() &&
           takesScales(target.listMmas(dot, warps).ways.front(), dot);
  };
  if (anyWithin(grid, [&](Operation *op) {
        return isa<tile::ScaledOp>(op) &&
               !llvm::all_of(op->getUsers(), isTaken);
      }))
    expandScaled(grid);
  grid.walk([](tile::ScaledOp op) { op.getMeaningMutable().clear(); });
  foldWithin(grid);
}

} // namespace tilec
