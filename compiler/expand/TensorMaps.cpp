#include "compiler/expand/TensorMaps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

MappedAccess createTensorMap(tile::AccessOpInterface access, BufferType buffer,
                             int64_t rows) {
  tile::MemoryType memory = access.getMemory().getType();
  SmallVector<int64_t> order{memory.getUnitDim()}, box{buffer.getSlabWidth()};
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  for (int64_t axis : llvm::reverse(llvm::seq<int64_t>(shape.size()))) {
    if (axis == access.getAxes()[memory.getUnitDim()])
      continue;
    order.push_back(llvm::find(access.getAxes(), axis) -
                    access.getAxes().begin());
    box.push_back(std::min(rows, shape[axis]));
    rows /= box.back();
  }
  for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(memory.getRank())))
    if (!llvm::is_contained(order, dim))
      order.push_back(dim);
  box.resize(order.size(), 1);

  auto program = access->getParentOfType<ProgramOp>();
  OpBuilder host(program);
  MappedAccess result;
  SmallVector<Value> extents;
  for (int64_t dim : order) {
    // An extent is a host value, unless it is a constant that was made here.
    Value extent = access.getExtents()[dim];
    if (program.getRegion().isAncestor(extent.getParentRegion()))
      extent = host.clone(*extent.getDefiningOp())->getResult(0);
    extents.push_back(extent);
    result.offsets.push_back(access.getOffsets()[dim]);
    result.axes.push_back(access.getAxes()[dim]);
  }
  result.map = TensorMapOp::create(
      host, access.getLoc(), access.getMemory(), extents, order, box,
      buffer.isSwizzled() ? buffer.getRowBytes() : 0,
      !isa<tile::LoadOp>(access));
  return result;
}

} // namespace tilec
