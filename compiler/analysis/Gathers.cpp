#include "compiler/analysis/Gathers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

/// The tile of rank 1 that `tile` spreads along `axis`, or `tile` itself if
/// that is its rank.
static Value findLine(Value tile, int64_t axis) {
  auto broadcast = tile.getDefiningOp<tile::BroadcastOp>();
  if (broadcast && broadcast.getAxes().equals({axis}) &&
      tile::getShape(broadcast.getSource())[0] == tile::getShape(tile)[axis])
    return broadcast.getSource();
  return tile::getShape(tile).size() == 1 ? tile : nullptr;
}

std::optional<int64_t> findButterflyMask(tile::GatherOp gather) {
  int64_t axis = gather.getAxisAttr().getInt(),
          size = gather.getType().getDimSize(axis);
  if (gather.getSource().getType() != gather.getType() ||
      !llvm::isPowerOf2_64(size))
    return std::nullopt;
  Value index = gather.getIndex();
  if (auto widened = index.getDefiningOp<arith::ExtUIOp>())
    index = widened.getIn();
  if (Value line = findLine(index, axis))
    index = line;
  auto flip = index.getDefiningOp<arith::XOrIOp>();
  APInt mask;
  if (!flip || !matchPattern(flip.getRhs(), m_ConstantInt(&mask)) ||
      mask.uge(size) || mask.getBitWidth() < 32)
    return std::nullopt;
  Value position = findLine(flip.getLhs(), axis);
  return position && position.getDefiningOp<tile::IotaOp>()
             ? std::optional(mask.getSExtValue())
             : std::nullopt;
}

Value findTable(tile::GatherOp gather) {
  return findLine(gather.getSource(), gather.getAxisAttr().getInt());
}

} // namespace tilec
