#include "compiler/schedule/Tma.h"

#include "compiler/transforms/Analysis.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

bool canUseTma(tile::AccessOpInterface access, const Target &target) {
  tile::MemoryType memory = access.getMemory().getType();
  int64_t rank = std::ssize(tile::getShape(access.getTile()));
  std::optional<Contiguity> contiguity = getContiguity(access);
  if (!target.isHopper || !memory.getMappable() || !contiguity ||
      contiguity->width * tile::getElementBytes(memory.getElementType()) !=
          16 ||
      rank > 2 || access.getMask() || access.isGather() ||
      llvm::count_if(access.getAxes(),
                     [](int64_t axis) { return axis >= 0; }) != rank ||
      llvm::any_of(access.getSteps(), [](int64_t step) { return step != 1; }))
    return false;
  // Stores are clipped only at the tensor's far edges, in units of 16 bytes.
  return isa<tile::LoadOp>(access) ||
         (memory.getWholeRows() && access.getLengths().empty() &&
          llvm::all_of(llvm::seq(memory.getRank()), [&](unsigned dim) {
            return access.getAxes()[dim] < 0 ||
                   isKnownNonNegative(access.getOffsets()[dim]);
          }));
}

TmaAccess createTensorMap(tile::AccessOpInterface access, BufferType buffer,
                          int64_t rows) {
  tile::MemoryType memory = access.getMemory().getType();
  SmallVector<int64_t> order{memory.getUnitDim()}, box{buffer.getSlabWidth()};
  if (buffer.getRank() == 2) {
    order.push_back(llvm::find(access.getAxes(), 1 - buffer.getInner()) -
                    access.getAxes().begin());
    box.push_back(rows);
  }
  for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(memory.getRank())))
    if (!llvm::is_contained(order, dim))
      order.push_back(dim);
  box.resize(order.size(), 1);

  auto program = access->getParentOfType<ProgramOp>();
  OpBuilder host(program);
  TmaAccess result;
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

std::optional<int64_t> chooseBoxRows(BufferType buffer, int64_t parts) {
  int64_t all = buffer.getRowCount();
  for (int64_t rows = std::min<int64_t>(all, 256); rows > 0; --rows)
    // A box must start where the swizzle does.
    if (all % rows == 0 && (rows == all || rows % 8 == 0) &&
        buffer.getSlabCount() * (all / rows) % parts == 0)
      return rows;
  return std::nullopt;
}

} // namespace tilec
