#include "compiler/lower/Lowering.h"
#include "compiler/lower/SharedTile.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void Lowering::lower(AllocOp op) {
  b.set(op, {hasMailbox(op) ? exchanges.takeSide(op) : b.getOwnedAddress(op)});
}

void Lowering::lower(tile::ScratchOp op) {
  Fragment memory(op.getExtents().size() + 1,
                  b.resize(b.getOwnedAddress(op), 64));
  int64_t stride = 1, aligned = llvm::divideCeilSigned(
                          op.getType().getAlignment(),
                          tile::getElementBytes(op.getType().getElementType()));
  for (size_t dim = op.getExtents().size(); dim > 0; --dim) {
    memory[dim] = b.i64(stride);
    stride = llvm::alignTo(
        stride * getConstantIntValue(op.getExtents()[dim - 1]).value_or(0),
        aligned);
  }
  b.set(op, memory);
}

void Lowering::lower(ReadOp op) {
  b.set(op, getSharedTile(b, op.getBuffer())
                .read(gpu, getLayout(op.getType()), op.getOrigin()));
}

void Lowering::lower(WriteOp op) {
  Value tile = op.getTile();
  getSharedTile(b, op.getBuffer())
      .write(gpu, b.get(tile), getLayout(tile), tile::getShape(tile),
             op.getOrigin());
}

void Lowering::lower(PickOp op) {
  SharedTile buffer = getSharedTile(b, op.getBuffer());
  auto indices = llvm::map_to_vector(op.getIndices(),
                                     [&](Value index) { return b.get(index); });
  Fragment picked;
  for (int64_t i : llvm::seq(getLayout(op.getType()).count(Unit::Register))) {
    Fragment coordinates;
    Value inside = b.boolean(true);
    for (auto [index, size] :
         llvm::zip_equal(indices, buffer.type.getShape())) {
      coordinates.push_back(index[i]);
      inside = b.bitAnd(inside, b.ult(index[i], size));
    }
    Address address = SharedCursor(b, buffer, coordinates)
                          .getAddress(Position(indices.size(), 0));
    picked.append(gpu.load(address, getRegisterType(buffer.type), 1, inside));
  }
  b.set(op, picked);
}

} // namespace tilec::lower
