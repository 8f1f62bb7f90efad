#include "compiler/frontend/Rearrange.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

LogicalResult checkFull(Emitter &e, const Tile &tile, int64_t axis,
                        SourceRange range, StringRef action) {
  if (tile.shape[axis].isFull())
    return success();
  return e.error(
      e.site,
      "an axis of '{0}' has the run-time length of '{1}', so it cannot be "
      "{2}; fill its missing positions first, with 'pad({0}, 0)'",
      range, tile.shape[axis].bounds.front().name, action);
}

Tile permute(Emitter &e, const Tile &tile, ArrayRef<int64_t> order) {
  if (llvm::is_sorted(order))
    return tile;
  Shape shape;
  for (int64_t axis : order)
    shape.push_back(tile.shape[axis]);
  return {e.create<tile::PermuteOp>(tile.value, order), tile.type, shape};
}

Tile slice(Emitter &e, const Tile &tile, int64_t axis, int64_t start,
           int64_t step, int64_t count) {
  Shape shape = tile.shape;
  shape[axis] = {count};
  return {e.create<tile::SliceOp>(e.getType(tile.type, shape), tile.value, axis,
                                  start, count == 1 ? 1 : step),
          tile.type, shape};
}

Tile insertAxis(Emitter &e, const Tile &tile, int64_t axis) {
  Shape shape = tile.shape;
  shape.insert(shape.begin() + axis, Axis{1});
  auto axes = llvm::to_vector(llvm::seq(tile.getRank() + 1));
  axes.erase(axes.begin() + axis);
  return broadcast(e, tile, shape, axes);
}

Tile removeAxis(Emitter &e, const Tile &tile, int64_t axis) {
  Shape shape = tile.shape;
  shape.erase(shape.begin() + axis);
  return reshape(e, tile, shape);
}

Tile gather(Emitter &e, const Tile &tile, const Tile &index, int64_t axis) {
  Tile source = mask(e, tile, e.createZero(e.getType(tile.type)), axis);
  return {e.create<tile::GatherOp>(e.getType(tile.type, index.shape),
                                   source.value, index.value, axis),
          tile.type, index.shape};
}

/// Applies a slice to `axis` of `tile`.
static FailureOr<Tile> takePart(Emitter &e, const Tile &tile, int64_t axis,
                                const Index &index, SourceRange range) {
  int64_t size = tile.shape[axis].capacity;
  auto [first, count] = index.resolve(size);
  if (count == size && index.step == 1)
    return tile;
  if (failed(checkFull(e, tile, axis, range, "sliced")))
    return failure();
  if (count == 0)
    return e.error(index.object.range,
                   "this slice takes none of the {} positions, and a "
                   "tile has at least one; guard it with an 'if'",
                   size);
  return slice(e, tile, axis, first, index.step, count);
}

/// Applies a scalar index to `axis` of `tile`, which loses that axis.
static FailureOr<Tile> takeOne(Emitter &e, const Tile &tile, int64_t axis,
                               const Operand &index, SourceRange range) {
  int64_t size = tile.shape[axis].capacity;
  if (const auto *constant = index.as<Integer>()) {
    if (failed(checkFull(e, tile, axis, range, "indexed by a constant")))
      return failure();
    if (constant->slt(-size) || constant->sge(size))
      return e.error(index.range,
                     "'{}' has no position {} on this axis; it has {}, counted "
                     "from 0",
                     range, formatConstant(index), size);
    int64_t position = (constant->getSExtValue() + size) % size;
    return removeAxis(e, slice(e, tile, axis, position, 1, 1), axis);
  }
  if (const auto *many = index.as<Tile>();
      index.is<Span>() || (many && !many->shape.empty()))
    return e.error(
        index.range,
        "'{0}' is a tile, which only scalars and constant slices "
        "index; write 'gather({0}, index, axis)', or index the tensor",
        range);
  FailureOr<Value> position = expectIndex(e, index, "an index");
  if (failed(position))
    return failure();
  Shape shape = tile.shape;
  shape[axis] = {1};
  Tile positions = broadcast(e, {*position, ElementType::I64}, shape);
  return removeAxis(e, gather(e, tile, positions, axis), axis);
}

Object subscriptTile(Emitter &e, const Operand &base, ArrayRef<Index> indices) {
  FailureOr<Tile> tile = expectTile(e, base);
  if (failed(tile))
    return failure();
  FailureOr<std::vector<Index>> expanded =
      expandIndices(e, base, tile->getRank(), indices);
  if (failed(expanded))
    return failure();
  Shape shape;
  SmallVector<int64_t> keptAxes;
  for (const Index &index : *expanded) {
    int64_t axis = std::ssize(keptAxes);
    if (index.isNewAxis()) {
      shape.push_back({1});
      continue;
    }
    bool isSlice = index.kind == Index::Kind::Slice;
    tile = isSlice ? takePart(e, *tile, axis, index, base.range)
                   : takeOne(e, *tile, axis, index.object, base.range);
    if (failed(tile))
      return failure();
    if (isSlice) {
      keptAxes.push_back(std::ssize(shape));
      shape.push_back(tile->shape[axis]);
    }
  }
  if (failed(checkShape(e, shape)))
    return failure();
  return broadcast(e, *tile, shape, keptAxes);
}

/// The same bits as another type of the same width.
static Tile reinterpret(Emitter &e, const Tile &tile, ElementType type) {
  Type result = e.getType(type, tile.shape);
  if (result == tile.value.getType())
    return {tile.value, type, tile.shape};
  return {e.create<arith::BitcastOp>(result, tile.value), type, tile.shape};
}

/// `shape` with `parts` times as many positions on its last axis, or with that
/// many times fewer. Only the elements that exist in whole exist afterwards.
static Shape rescale(Emitter &e, Shape shape, int64_t parts, bool isFewer) {
  Axis &last = shape.back();
  if (Value length = getLength(e, last)) {
    Value factor = e.createIndex(parts);
    length = isFewer ? e.create<arith::DivUIOp>(length, factor)
                     : e.multiply(length, factor);
    last.bounds = {{e.takeSerial(), length, last.bounds.front().name}};
  }
  last.capacity = isFewer ? last.capacity / parts : last.capacity * parts;
  return shape;
}

/// Splits each element of an unsigned tile into fields of `bits`, lowest first.
/// A field lies in the low bits of an element that is at least a byte wide.
static Tile unpack(Emitter &e, const Tile &tile, unsigned bits,
                   const Shape &shape) {
  Axis fields{getBits(tile.type) / bits};
  Shape split = tile.shape;
  split.push_back(fields);
  Tile shifts = createIota(e, fields, tile.type);
  shifts.value =
      e.multiply(shifts.value, e.createInteger(bits, shifts.value.getType()));
  Tile copies =
      broadcast(e, tile, split, llvm::to_vector(llvm::seq(tile.getRank())));
  copies.value =
      e.create<arith::ShRUIOp>(copies.value, broadcast(e, shifts, split).value);
  return reshape(e, convert(e, copies, getUnsignedType(std::max(bits, 8U))),
                 shape);
}

/// Joins runs of an unsigned tile's elements into ones of `bits`, lowest first.
static Tile pack(Emitter &e, const Tile &tile, unsigned bits,
                 const Shape &shape) {
  int64_t parts = bits / getBits(tile.type);
  Value packed;
  for (int64_t part = 0; part < parts; ++part) {
    Tile field =
        slice(e, tile, tile.getRank() - 1, part, parts, shape.back().capacity);
    Value wide = convert(e, field, getUnsignedType(bits)).value;
    if (!packed) {
      packed = wide;
      continue;
    }
    Value shift = e.createInteger(part * getBits(tile.type), wide.getType());
    packed =
        e.create<arith::OrIOp>(packed, e.create<arith::ShLIOp>(wide, shift));
  }
  return {packed, getUnsignedType(bits), shape};
}

static Tile extendNibbles(Emitter &e, Tile bytes, NibbleType type) {
  Value four = e.createInteger(4, bytes.value.getType());
  if (type.isSigned)
    bytes.value = e.create<arith::ShRSIOp>(
        e.create<arith::ShLIOp>(bytes.value, four), four);
  else
    bytes.value = e.create<arith::AndIOp>(bytes.value,
                                          e.createInteger(0xF, four.getType()));
  return {bytes.value, type.isSigned ? ElementType::I8 : ElementType::U8,
          bytes.shape, true};
}

Object bitcast(Emitter &e, const Operand &operand, const Operand &type) {
  const auto *nibble = type.as<NibbleType>();
  FailureOr<Tile> tile = expectTile(e, operand);
  FailureOr<ElementType> target =
      nibble ? ElementType::U8 : expectType(e, type);
  if (failed(tile) || failed(target))
    return failure();
  unsigned from = getBits(tile->type), to = nibble ? 4 : getBits(*target);
  if (from == to)
    return reinterpret(e, *tile, *target);
  if (from == 1 || to == 1)
    return e.error(e.site,
                   "a bool has no pattern of bits; convert it with '.to'");
  int64_t parts = std::max(from, to) / std::min(from, to);
  if (tile->shape.empty())
    return e.error(
        e.site,
        "a scalar has no axis to rescale; write '{}[None]' to give it one",
        operand.range);
  if (to > from && tile->shape.back().capacity % parts != 0)
    return e.error(
        e.site,
        "each {} takes {} elements of {}, so the last axis of '{}' needs a "
        "multiple of that, not {}",
        getName(*target), parts, getName(tile->type), operand.range,
        tile->shape.back().capacity);
  Shape shape = rescale(e, tile->shape, parts, /*isFewer=*/to > from);
  if (failed(checkShape(e, shape)))
    return failure();
  Tile bits = reinterpret(e, *tile, getUnsignedType(from));
  bits = to > from ? pack(e, bits, to, shape) : unpack(e, bits, to, shape);
  return nibble ? extendNibbles(e, bits, *nibble)
                : reinterpret(e, bits, *target);
}

} // namespace tilec::frontend
