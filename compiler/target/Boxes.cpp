#include "compiler/target/Boxes.h"

#include "compiler/analysis/Accesses.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

bool canMergeRows(tile::AccessOpInterface access) {
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  std::optional<Contiguity> contiguity = getContiguity(access);
  return shape.size() > 2 && contiguity &&
         contiguity->axis + 1 == shape.size() &&
         *llvm::max_element(shape.drop_back()) <= kLongestBoxSide;
}

Value getDeliveredTile(tile::LoadOp load) {
  auto reshape = load->hasOneUse()
                     ? dyn_cast<tile::ReshapeOp>(*load->user_begin())
                     : nullptr;
  if (!reshape || reshape->getBlock() != load->getBlock() ||
      !canMergeRows(load) ||
      (load.getZeroPadded() && !load.getLengths().empty()))
    return load;
  ArrayRef<int64_t> shape = tile::getShape(reshape.getType());
  return shape.size() == 2 && shape[1] == tile::getShape(load.getType()).back()
             ? Value(reshape)
             : load;
}

bool arrivesAsOneBox(tile::LoadOp load) {
  return getDeliveredTile(load) != load.getTile() ||
         (canMergeRows(load) && tile::getShape(load.getTile()).size() == 3);
}

unsigned getNaturalInnerAxis(Value tile) {
  if (auto load = tile.getDefiningOp<tile::AccessOpInterface>())
    if (std::optional<Contiguity> contiguity = getContiguity(load))
      return contiguity->axis;
  return tile::getShape(tile).size() - 1;
}

BufferType getDeliveryBuffer(tile::LoadOp load) {
  Value tile = getDeliveredTile(load);
  return BufferType::getFor(tile.getType(), getNaturalInnerAxis(tile));
}

std::optional<int64_t> chooseBoxRows(BufferType buffer, int64_t parts) {
  int64_t all = buffer.getRowCount();
  for (int64_t rows = std::min(all, kLongestBoxSide); rows > 0; --rows)
    // A box must start where the swizzle does.
    if (all % rows == 0 && (rows == all || rows % 8 == 0) &&
        buffer.getSlabCount() * (all / rows) % parts == 0)
      return rows;
  return std::nullopt;
}

Layout getCopyLayout(CopyOp copy) {
  BufferType buffer = copy.getTile().getType();
  std::optional<Contiguity> contiguity = getContiguity(copy);
  return Layout::getBlocked(
      buffer.getShape(), buffer.getInner(), contiguity ? contiguity->width : 1,
      copy->getParentOfType<ProgramOp>().getPlan().getProducerThreads());
}

} // namespace tilec
