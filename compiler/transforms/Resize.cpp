#include "compiler/transforms/Resize.h"

#include "compiler/analysis/Tiling.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;

namespace tilec {

/// Equal tiles of one size may have to become different ones.
static void giveEachUseItsOwn(tile::GridOp grid) {
  grid.walk([](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (Operation *op = use.get().getDefiningOp();
          op && isShapeless(op) && !op->hasOneUse())
        use.set(OpBuilder(user).clone(*op)->getResult(0));
  });
}

static void resize(const Tiling &tiling, int64_t size) {
  for (auto [tile, axis] : tiling.axes) {
    SmallVector<int64_t> shape(tile::getShape(tile));
    shape[axis] = size;
    auto type =
        cast<ShapedType>(tile::getTileType(shape, getElementTypeOrSelf(tile)));
    Value(tile).setType(type);
    if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
      constant.setValueAttr(
          cast<DenseElementsAttr>(constant.getValue()).resizeSplat(type));
  }
  Operation *owner = tiling.counter.getOwner()->getParentOp();
  TileBuilder b(owner);
  for (Operation *op : tiling.sized)
    if (auto length = dyn_cast<tile::LengthOp>(op))
      length.setCapacity(size);
    else
      op->setOperand(1, b.i64(size));
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return loop.setStep(b.i64(size));
  OpOperand &count = owner->getOpOperand(tiling.counter.getArgNumber());
  count.set(b.apply<arith::CeilDivSIOp>(
      count.get().getDefiningOp()->getOperand(0), size));
}

LogicalResult resizeAxis(Value tile, int64_t axis, int64_t size) {
  giveEachUseItsOwn(tile.getParentRegion()->getParentOfType<tile::GridOp>());
  std::optional<Tiling> tiling = findTiling(tile, axis);
  if (tiling)
    resize(*tiling, size);
  return success(tiling.has_value());
}

} // namespace tilec
