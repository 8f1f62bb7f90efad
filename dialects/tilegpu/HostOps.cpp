#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec::tilegpu {

LogicalResult TensorMapOp::verify() {
  tile::MemoryType memory = getMemory().getType();
  if (!memory.getMappable())
    return emitOpError("needs a mappable tensor");
  if (!llvm::all_equal({size_t{memory.getRank()}, getExtents().size(),
                        getOrder().size(), getBox().size()}) ||
      !isPermutationVector(getOrder()) ||
      getOrder().front() != memory.getUnitDim())
    return emitOpError(
        "must list every dimension once, the unit-stride one first");
  uint64_t rowBytes =
      getBox().front() * tile::getElementBytes(memory.getElementType());
  if (llvm::any_of(getBox(),
                   [](int64_t size) { return size < 1 || size > 256; }) ||
      rowBytes % 16 != 0 ||
      (getSwizzleBytes() != 0 && rowBytes != getSwizzleBytes()))
    return emitOpError(
        "needs box sizes of 1 to 256, with rows that are a multiple "
        "of 16 bytes and as wide as the swizzle");
  return success();
}

} // namespace tilec::tilegpu
