#include "compiler/schedule/Tma.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Whether a tile of over two axes can move as the matrix of its last axis by
/// all the others, which is how TMA lays out a box.
static bool canMergeRows(tile::AccessOpInterface access) {
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  std::optional<Contiguity> contiguity = getContiguity(access);
  return shape.size() > 2 && contiguity &&
         contiguity->axis + 1 == shape.size() &&
         *llvm::max_element(shape.drop_back()) <= kLongestSide;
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

/// Whether `access` is an atomic that those of other GPUs may meet, which TMA's
/// do not allow for.
static bool mustBeAtomicAcrossGpus(tile::AccessOpInterface access) {
  if (!isa<tile::AtomicOp>(access) || !access.getSystemScope())
    return false;
  auto kernel = access->getParentOfType<func::FuncOp>();
  Value memory = access.getMemory();
  // A view that host code chooses may be of any argument.
  if (!llvm::is_contained(kernel.getArguments(), memory))
    return !memory.getDefiningOp<tile::ScratchOp>();
  return tile::isPeers(access.getMemory()) ||
         kernel->hasAttr(tile::kMayOverlapAttr);
}

bool canUseTma(tile::AccessOpInterface access, const Target &target) {
  tile::MemoryType memory = access.getMemory().getType();
  int64_t rank = std::ssize(tile::getShape(access.getTile()));
  std::optional<Contiguity> contiguity = getContiguity(access);
  auto load = dyn_cast<tile::LoadOp>(*access);
  bool isMatrix = rank <= 2 || (load ? getDeliveredTile(load) != load.getTile()
                                     : canMergeRows(access));
  if (!target.isHopper || !memory.getMappable() || !contiguity ||
      contiguity->width * tile::getElementBytes(memory.getElementType()) !=
          16 ||
      !isMatrix || access.getAllRanks() || access.getMask() ||
      access.isGather() || mustBeAtomicAcrossGpus(access) ||
      llvm::count_if(access.getAxes(),
                     [](int64_t axis) { return axis >= 0; }) != rank ||
      llvm::any_of(access.getSteps(), [](int64_t step) { return step != 1; }))
    return false;
  // Stores are clipped in units of 16 bytes.
  return load || hasWholeRuns(access, contiguity->width);
}

bool mayBeCut(tile::AccessOpInterface store) {
  return !store.getLengths().empty() || !store.getSpanFacts().neverNegative;
}

TmaAccess createTensorMap(tile::AccessOpInterface access, BufferType buffer,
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
  for (int64_t rows = std::min(all, kLongestSide); rows > 0; --rows)
    // A box must start where the swizzle does.
    if (all % rows == 0 && (rows == all || rows % 8 == 0) &&
        buffer.getSlabCount() * (all / rows) % parts == 0)
      return rows;
  return std::nullopt;
}

} // namespace tilec
