#include "compiler/targets/amd/WholeTile.h"

#include "compiler/analysis/Accesses.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;

namespace tilec::amd {

constexpr int64_t kMostBytes = INT32_MAX;
/// The last word of a descriptor of raw bytes.
constexpr int64_t kRawFormat = 0x27000;

bool WholeTile::suits(tile::AccessOpInterface access) {
  Operation *scratch = access.getMemory().getDefiningOp();
  return !access.isGather() && !access.getMask() && getContiguity(access) &&
         !(scratch && scratch->getParentOfType<tilegpu::ProgramOp>()) &&
         llvm::all_of(
             access.getSteps(),
             [](int64_t step) { return step > 0 && llvm::isInt<20>(step); }) &&
         llvm::count_if(access.getAxes(), [](int64_t axis) {
           return axis >= 0;
         }) == std::ssize(tile::getShape(access.getTile()));
}

WholeTile::WholeTile(ThreadBuilder &b, tile::AccessOpInterface access)
    : b(b), access(access), whole(b.boolean(true)) {
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  Fragment memory = b.get(access.getMemory());
  start = memory.front();
  strides.resize(shape.size());
  auto require = [&](Value condition) { whole = b.bitAnd(whole, condition); };
  for (auto [dim, offset, extent, axis, step] :
       llvm::enumerate(access.getOffsets(), access.getExtents(),
                       access.getAxes(), access.getSteps())) {
    Value stride = b.mul(memory[dim + 1],
                         tile::getElementBytes(access.getTile().getType()));
    start = b.add(start, b.mul(b.getScalar(offset), stride));
    int64_t reach = axis < 0 ? 0 : (shape[axis] - 1) * step;
    require(b.ult(b.getScalar(offset),
                  b.smax(b.sub(b.getScalar(extent), reach), 0)));
    if (axis < 0)
      continue;
    strides[axis] = b.mul(stride, step);
    require(
        b.ult(stride, kMostBytes / std::ssize(shape) / (shape[axis] * step)));
    if (Value length = access.getLength(axis))
      require(b.sgt(b.getScalar(length), shape[axis] - 1));
  }
}

Value WholeTile::isWhole() const {
  return LLVM::ExpectOp::create(b, whole, b.boolean(true));
}

Value WholeTile::getDescriptor() const {
  return ROCDL::MakeBufferRsrcOp::create(
      b, b.getType<LLVM::LLVMPointerType>(8),
      LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(1), start),
      b.constant(b.getI16Type(), 0), b.i64(kMostBytes), b.i32(kRawFormat));
}

Value WholeTile::getOffset(ValueRange coordinates) const {
  Value offset = b.i32(0);
  for (auto [coordinate, stride] : llvm::zip_equal(coordinates, strides))
    offset = b.add(offset, b.mul(b.resize(stride, 32), coordinate));
  return offset;
}

Value WholeTile::getOffset(ArrayRef<int64_t> position) const {
  return getOffset(llvm::map_to_vector(
      position, [&](int64_t coordinate) { return b.i32(coordinate); }));
}

std::pair<Value, Value> WholeTile::locate(ValueRange coordinates) const {
  tile::AccessOpInterface op = access;
  Value address = start, inside = b.boolean(true);
  for (auto [offset, extent, axis, step] : llvm::zip_equal(
           op.getOffsets(), op.getExtents(), op.getAxes(), op.getSteps())) {
    Value position = b.getScalar(offset);
    if (axis >= 0) {
      Value coordinate = b.resize(coordinates[axis], 64);
      address = b.add(address, b.mul(coordinate, strides[axis]));
      position = b.add(position, b.mul(coordinate, step));
      if (Value length = op.getLength(axis))
        inside = b.bitAnd(inside, b.slt(coordinate, b.getScalar(length)));
    }
    inside = b.bitAnd(inside, b.ult(position, b.smax(b.getScalar(extent), 0)));
  }
  return {address, inside};
}

} // namespace tilec::amd
