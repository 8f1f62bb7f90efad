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

static Object lookUp(Emitter &e, const Tile &table, const Operand &given) {
  FailureOr<Tile> index = expectTile(e, given);
  if (failed(index))
    return failure();
  if (!isInteger(index->type))
    return e.error(given.range,
                   "an index tile holds integers, but '{}' is {}; convert it "
                   "with '.to(i64)', or choose with 'where'",
                   given.range, describe(*index));
  Shape rows = index->shape;
  rows.back() = {table.shape.front().capacity};
  if (failed(checkShape(e, rows)))
    return failure();
  Tile full = mask(e, table, e.createZero(e.getType(table.type)));
  return gather(e, broadcast(e, full, rows),
                convert(e, *index, ElementType::I64), index->getRank() - 1);
}

Object subscriptTile(Emitter &e, const Operand &base, ArrayRef<Index> indices) {
  FailureOr<Tile> tile = expectTile(e, base);
  if (failed(tile))
    return failure();
  if (const auto *many =
          indices.size() == 1 ? indices.front().object.as<Tile>() : nullptr;
      many && many->getRank() > 0 && tile->getRank() == 1)
    return lookUp(e, *tile, indices.front().object);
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

/// Moves the positions of `part` along `axis` to those that `index` takes of
/// `size`.
static Tile spread(Emitter &e, const Tile &part, int64_t axis,
                   const Index &index, int64_t size, const Tile &distances) {
  auto [first, count] = index.resolve(size);
  Shape shape = part.shape;
  shape[axis] = {size};
  if (count == 1)
    return broadcast(e, part, shape);
  if (index.step != 1) {
    Tile steps = distances;
    steps.value = e.create<arith::DivSIOp>(
        steps.value, e.createInteger(index.step, steps.value.getType()));
    return gather(e, part, broadcast(e, steps, shape, axis), axis);
  }
  SmallVector<Value> pieces;
  for (auto [isPart, length] : {std::pair(false, first),
                                {true, count},
                                {false, size - first - count}}) {
    Shape piece = shape;
    piece[axis] = {length};
    if (length > 0)
      pieces.push_back(isPart ? part.value
                              : e.createZero(e.getType(part.type, piece)));
  }
  return {e.create<tile::ConcatOp>(e.getType(part.type, shape), pieces, axis),
          part.type, shape};
}

Object replacePart(Emitter &e, const Operand &base, ArrayRef<Index> indices,
                   const Operand &value) {
  if (llvm::any_of(indices, [](const Index &index) {
        return index.isNewAxis() || (index.object.is<Tile>() &&
                                     index.object.as<Tile>()->getRank() > 0);
      }))
    return e.error(e.site,
                   "only scalars and constant slices name the part of a tile "
                   "to update; choose any other with 'where(mask, new, old)'");
  // Reading the part checks the indices, and gives its shape.
  Object old = subscriptTile(e, base, indices);
  if (old.isUnknown())
    return failure();
  const Tile &whole = *base.as<Tile>();
  Shape shape = old.as<Tile>()->shape;
  FailureOr<Tile> part = coerce(e, value, whole.type);
  if (failed(part) || failed(fitShape(e, shape, *part, value.range)))
    return failure();
  if (shape != old.as<Tile>()->shape)
    return e.error(value.range,
                   "'{0}' has the shape {1}, and may have fewer positions than "
                   "the {2} that it is to replace; write 'pad({0}, 0)'",
                   value.range, describe(part->shape),
                   describe(old.as<Tile>()->shape));

  Tile placed = broadcast(e, *part, shape);
  Value isInPart =
      broadcast(e, {e.createBool(true), ElementType::Bool}, whole.shape).value;
  std::vector<Index> expanded =
      *expandIndices(e, base, whole.getRank(), indices);
  for (auto [axis, index] : llvm::enumerate(expanded)) {
    int64_t size = whole.shape[axis].capacity;
    bool isSlice = index.kind == Index::Kind::Slice;
    auto [first, count] =
        isSlice ? index.resolve(size) : std::pair<int64_t, int64_t>(0, 1);
    if (isSlice && count == size && index.step == 1)
      continue;
    Value start = e.createIndex(first);
    if (const auto *constant = index.object.as<Integer>())
      start = e.createIndex((constant->getSExtValue() + size) % size);
    else if (!isSlice)
      start = *expectIndex(e, index.object, "an index");
    Tile distances = createIota(e, {size});
    distances.value = e.subtract(
        distances.value,
        broadcast(e, {start, ElementType::I64}, distances.shape).value);
    auto constant = [&](int64_t number) {
      return e.createInteger(number, distances.value.getType());
    };
    int64_t stride = std::abs(index.step);
    Value along = index.step < 0 ? e.subtract(constant(0), distances.value)
                                 : distances.value;
    Value isTaken = e.compare(arith::CmpIPredicate::ule, along,
                              constant((count - 1) * stride));
    if (stride > 1)
      isTaken = e.create<arith::AndIOp>(
          isTaken, e.compare(arith::CmpIPredicate::eq,
                             e.create<arith::RemUIOp>(along, constant(stride)),
                             constant(0)));
    isInPart = e.create<arith::AndIOp>(
        isInPart, broadcast(e, {isTaken, ElementType::Bool, {{size}}},
                            whole.shape, static_cast<int64_t>(axis))
                      .value);
    placed = isSlice ? spread(e, placed, axis, index, size, distances)
                     : spread(e, insertAxis(e, placed, axis), axis, {.stop = 1},
                              size, distances);
  }
  return Tile{e.select(isInPart, placed.value, whole.value), whole.type,
              whole.shape};
}

} // namespace tilec::frontend
