#include "compiler/triton/Ttir.h"
#include "compiler/triton/Values.h"

using namespace mlir;

namespace tilec::triton {

static Type withShape(Value value, ArrayRef<int64_t> shape) {
  return tile::getTileType(shape, getElementTypeOrSelf(value));
}

Value broadcast(TileBuilder &b, Value value, ArrayRef<int64_t> shape,
                ArrayRef<int64_t> axes) {
  if (tile::getShape(value) == shape)
    return value;
  return b.createOrFold<tile::BroadcastOp>(withShape(value, shape), value,
                                           axes);
}

Value reshape(TileBuilder &b, Value value, ArrayRef<int64_t> shape) {
  if (tile::getShape(value).empty())
    return broadcast(b, value, shape, {});
  return b.createOrFold<tile::ReshapeOp>(withShape(value, shape), value);
}

/// Adds an axis of size 1.
static Value expand(TileBuilder &b, Value value, int64_t axis) {
  SmallVector<int64_t> shape(tile::getShape(value));
  shape.insert(shape.begin() + axis, 1);
  auto axes = llvm::to_vector(llvm::seq(std::ssize(shape)));
  axes.erase(axes.begin() + axis);
  return broadcast(b, value, shape, axes);
}

/// Takes apart a last axis of size 2.
static SmallVector<Value> split(TileBuilder &b, Value pairs) {
  SmallVector<int64_t> shape(tile::getShape(pairs));
  shape.back() = 1;
  return llvm::map_to_vector(llvm::seq(2), [&](int start) {
    Value half = tile::SliceOp::create(b, withShape(pairs, shape), pairs,
                                       shape.size() - 1, start, 1);
    return reshape(b, half, ArrayRef(shape).drop_back());
  });
}

SmallVector<Value> convertShapeOp(TileBuilder &b, const Computation &c) {
  StringRef name = c.op->getName().getStringRef();
  ArrayRef<int64_t> shape = tile::getShape(c.type);
  if (name == "tt.make_range")
    return {b.add(tile::IotaOp::create(b, c.type), getInteger(c.op, "start"))};
  if (c.operands.empty())
    return {};
  Value first = c.operands.front();
  int64_t rank = std::ssize(tile::getShape(first));
  if (name == "tt.splat" || name == "tt.broadcast")
    return {broadcast(b, first, shape, llvm::to_vector(llvm::seq(rank)))};
  if (name == "tt.expand_dims")
    return {expand(b, first, getInteger(c.op, "axis"))};
  if (name == "tt.reshape" || name == "tt.unsplat")
    return {reshape(b, first, shape)};
  if (name == "tt.trans")
    return {b.createOrFold<tile::PermuteOp>(
        first,
        llvm::to_vector_of<int64_t>(
            getProperty<DenseI32ArrayAttr>(c.op, "order").asArrayRef()))};
  if (name == "tt.cat")
    return {tile::ConcatOp::create(b, c.type, c.operands, 0)};
  if (name == "tt.join")
    return {tile::ConcatOp::create(
        b, c.type,
        ValueRange{expand(b, first, rank), expand(b, c.operands[1], rank)},
        rank)};
  if (name == "tt.split")
    return split(b, first);
  if (name == "tt.gather")
    return {tile::GatherOp::create(b, c.type, first,
                                   b.resize(c.operands[1], 64),
                                   getInteger(c.op, "axis"))};
  return {};
}

} // namespace tilec::triton
