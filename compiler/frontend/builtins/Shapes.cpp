#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/HostViews.h"
#include "compiler/frontend/Rearrange.h"
#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec::frontend {

static Object fill(Emitter &e, const Operand &shapeGiven, const Operand &value,
                   const Operand &typeGiven) {
  FailureOr<Shape> shape = expectShape(e, shapeGiven);
  FailureOr<ElementType> type = expectType(e, typeGiven);
  if (failed(shape) || failed(type))
    return failure();
  FailureOr<Tile> tile = coerce(e, value, *type);
  if (failed(tile) || failed(fitShape(e, *shape, *tile, value.range)))
    return failure();
  return broadcast(e, *tile, *shape);
}

static Object makeArange(Call &call) {
  FailureOr<int64_t> count = expectCapacity(call.e, call[0]);
  if (failed(count) || failed(checkShape(call.e, {{*count}})))
    return failure();
  return createIota(call.e, {*count});
}

/// Adds the numbers of `rows`, which has `shape`, to `elements`.
static LogicalResult collect(Emitter &e, const Operand &rows,
                             ArrayRef<Axis> shape, ElementType type,
                             SmallVector<Attribute> &elements) {
  const auto *tuple = rows.as<Tuple>();
  if (shape.empty()
          ? !rows.isNumber()
          : !tuple || std::ssize(tuple->get()) != shape.front().capacity)
    return e.error(rows.range,
                   "a table lists constant numbers, in rows of equal length, "
                   "but this has {} in place of {}",
                   describe(rows),
                   shape.empty()
                       ? "a number"
                       : "a row of " + std::to_string(shape.front().capacity));
  if (tuple)
    return success(llvm::all_of(tuple->get(), [&](const Object &row) {
      return succeeded(
          collect(e, {row, rows.range}, shape.drop_front(), type, elements));
    }));
  e.charge(1);
  return elements.emplace_back(fitConstant(e, rows, type))
             ? success()
             : LogicalResult(materialize(e, rows, type));
}

static Object makeTable(Call &call) {
  Emitter &e = call.e;
  Shape shape;
  for (const auto *rows = call[0].as<Tuple>(); rows && !rows->get().empty();
       rows = rows->get().front().as<Tuple>())
    shape.push_back({std::ssize(rows->get())});
  FailureOr<ElementType> type = expectType(e, call[1]);
  SmallVector<Attribute> elements;
  if (failed(type) || failed(checkShape(e, shape)) ||
      failed(collect(e, call[0], shape, *type, elements)))
    return failure();
  if (llvm::all_equal(elements))
    return Tile{e.createConstant(cast<TypedAttr>(elements.front()),
                                 e.getType(*type, shape)),
                *type, shape};
  Shape flat{{std::ssize(elements)}};
  auto row = cast<ShapedType>(e.getType(*type, flat));
  return reshape(
      e,
      {e.create<tile::TableOp>(row, DenseElementsAttr::get(row, elements)),
       *type, flat},
      shape);
}

static Object padTile(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> tile = expectTile(e, call[0]);
  if (failed(tile))
    return failure();
  FailureOr<Tile> value = coerce(e, call[1], tile->type);
  if (failed(value))
    return failure();
  if (!value->shape.empty())
    return e.error(call[1].range,
                   "'pad' fills with a scalar, but this is {}; pad with 0, and "
                   "choose with 'where'",
                   describe(*value));
  return mask(e, *tile, value->value);
}

static Object trimTile(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> tile = expectTile(e, call[0]);
  FailureOr<Shape> shape = expectShape(e, call[1]);
  if (failed(tile) || failed(shape))
    return failure();
  if (getCapacities(*shape) != getCapacities(tile->shape))
    return e.error(
        call[1].range,
        "'{}' has the shape {}, and 'trim' cannot make it {}; list a span or "
        "a constant of the same capacity for each axis",
        call[0].range, describe(tile->shape), describe(*shape));
  for (auto [axis, given] : llvm::zip_equal(tile->shape, *shape))
    axis.unite(given);
  return tile;
}

static Object broadcastTile(Call &call) {
  FailureOr<Tile> tile = expectTile(call.e, call[0]);
  FailureOr<Shape> shape = expectShape(call.e, call[1]);
  if (failed(tile) || failed(shape) ||
      failed(fitShape(call.e, *shape, *tile, call[0].range)))
    return failure();
  return broadcast(call.e, *tile, *shape);
}

static Object permuteTile(Call &call) {
  Emitter &e = call.e;
  const auto *view = call[0].as<View>();
  FailureOr<Tile> tile = view ? Tile{} : expectTile(e, call[0]);
  if (failed(tile))
    return failure();
  int64_t rank = view ? std::ssize(view->free) : tile->getRank();
  SmallVector<int64_t> order;
  if (const auto *tuple = call[1].as<Tuple>())
    for (const Object &entry : tuple->get())
      order.push_back(expectAxis(e, {entry, call[1].range}, rank).value_or(-1));
  if (std::ssize(order) != rank || !isPermutationVector(order))
    return e.error(
        call[1].range,
        "the order must list each of the {} of '{}' once, as in '[1, 0]'",
        syntax::countOf(rank, "axis", "axes"), call[0].range);
  if (!view)
    return permute(e, *tile, order);
  // A work item gets a tile, which later stores leave as it is.
  if (e.isOnDevice) {
    tile = expectTile(e, call[0]);
    return succeeded(tile) ? permute(e, *tile, order) : Object();
  }
  View turned = *view;
  for (auto [place, axis] : llvm::enumerate(order))
    turned.free[place] = view->free[axis];
  return turned;
}

/// `given`, with the one entry of -1 that it may have worked out.
static FailureOr<Shape> inferShape(Emitter &e, const Operand &given,
                                   int64_t elements) {
  std::vector<Object> entries =
      given.is<Tuple>() ? given.as<Tuple>()->get() : ArrayRef<Object>(given);
  auto open = llvm::find_if(entries, [](const Object &entry) {
    return entry.is<Integer>() && entry.as<Integer>()->isAllOnes();
  });
  size_t position = open - entries.begin();
  if (open != entries.end())
    *open = makeInteger(1);
  FailureOr<Shape> shape = expectShape(e, {Tuple(entries), given.range});
  if (succeeded(shape) && position < entries.size())
    (*shape)[position].capacity = llvm::divideCeilSigned(
        elements, llvm::product_of(getCapacities(*shape)));
  return shape;
}

static Object reshapeTile(Call &call) {
  Emitter &e = call.e;
  if (call[0].is<View>() && !e.isOnDevice)
    return reshapeTensor(e, call[0], call[1]);
  FailureOr<Tile> tile = expectTile(e, call[0]);
  if (failed(tile))
    return failure();
  SmallVector<int64_t> from = getCapacities(tile->shape);
  FailureOr<Shape> shape = inferShape(e, call[1], llvm::product_of(from));
  if (failed(shape))
    return failure();
  SmallVector<int64_t> to = getCapacities(*shape);
  if (llvm::product_of(from) != llvm::product_of(to))
    return e.error(call[1].range,
                   "'{}' has the shape {}, with {} elements, and this shape "
                   "must hold as many",
                   call[0].range, describe(tile->shape),
                   llvm::product_of(from));
  // An axis lasts if one of its capacity has as many elements before it.
  size_t kept = 0;
  for (int64_t axis = 0; axis < tile->getRank(); ++axis) {
    if (tile->shape[axis].isFull())
      continue;
    int64_t before = llvm::product_of(ArrayRef(from).take_front(axis));
    while (kept < to.size() &&
           (to[kept] != from[axis] ||
            llvm::product_of(ArrayRef(to).take_front(kept)) != before))
      ++kept;
    if (kept == to.size())
      return checkFull(e, *tile, axis, call[0].range, "split or merged");
    (*shape)[kept++].unite(tile->shape[axis]);
  }
  return reshape(e, *tile, *shape);
}

static Object flipTile(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> tile = expectTile(e, call[0]);
  if (failed(tile))
    return failure();
  FailureOr<int64_t> axis = expectAxis(e, call[1], tile->getRank());
  if (failed(axis) ||
      failed(checkFull(e, *tile, *axis, call[0].range, "flipped")))
    return failure();
  int64_t size = tile->shape[*axis].capacity;
  return slice(e, *tile, *axis, size - 1, -1, size);
}

/// `cat`, or `stack`, which first gives each tile the axis.
static Object joinTiles(Call &call, bool addsAxis) {
  Emitter &e = call.e;
  const auto *tuple = call[0].as<Tuple>();
  if (!tuple || tuple->get().empty())
    return e.error(call[0].range,
                   "'{0}' takes a list of tiles, as in '{0}([x, y], axis)'",
                   call.name);
  auto operands = llvm::map_to_vector(tuple->get(), [&](const Object &member) {
    return Operand(member, call[0].range);
  });
  FailureOr<std::vector<Tile>> tiles = meet(e, operands, /*keepShapes=*/true);
  if (failed(tiles))
    return failure();
  Shape first = tiles->front().shape;
  FailureOr<int64_t> axis =
      expectAxis(e, call.find(1) ? call[1] : Operand(makeInteger(0), e.site),
                 std::ssize(first) + (addsAxis ? 1 : 0));
  if (failed(axis))
    return failure();

  Shape shape = first;
  if (addsAxis)
    shape.insert(shape.begin() + *axis, Axis{1});
  shape[*axis].capacity = 0;
  SmallVector<Value> values;
  for (const Tile &given : *tiles) {
    SmallVector<int64_t> capacities = getCapacities(given.shape);
    if (!addsAxis && capacities.size() == first.size())
      capacities[*axis] = first[*axis].capacity;
    if (capacities != getCapacities(first))
      return e.error(call[0].range,
                     "'{}' cannot join the shapes {} and {}; 'broadcast' or "
                     "slice them to agree",
                     call.name, describe(first), describe(given.shape));
    Tile tile = addsAxis ? insertAxis(e, given, *axis) : given;
    if (!tile.shape[*axis].isFull())
      return e.error(
          call[0].range,
          "'cat' needs a full axis, but one of these has the run-time length "
          "of '{}'; fill its missing positions first, with 'pad'",
          tile.shape[*axis].bounds.front().name);
    for (auto [united, own] : llvm::zip_equal(shape, tile.shape))
      united.unite(own);
    shape[*axis].capacity += tile.shape[*axis].capacity;
    values.push_back(tile.value);
  }
  if (failed(checkShape(e, shape)))
    return failure();
  ElementType type = tiles->front().type;
  return Tile{values.size() == 1 ? values.front()
                                 : e.create<tile::ConcatOp>(
                                       e.getType(type, shape), values, *axis),
              type, shape};
}

static Object gatherTile(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> tile = expectTile(e, call[0]), index = expectTile(e, call[1]);
  if (failed(tile) || failed(index))
    return failure();
  if (!isInteger(index->type) || index->getRank() != tile->getRank())
    return e.error(
        call[1].range,
        "the index must be an integer tile with the {} of '{}', but this is {}",
        syntax::countOf(tile->getRank(), "axis", "axes"), call[0].range,
        describe(*index));
  FailureOr<int64_t> axis = expectAxis(e, call[2], tile->getRank());
  if (failed(axis))
    return failure();
  // The other axes broadcast together.
  Shape shape = tile->shape;
  shape[*axis] = {1};
  if (failed(meetShape(e, shape, *index, call[1].range)))
    return failure();
  Shape source = shape;
  source[*axis] = tile->shape[*axis];
  if (failed(checkShape(e, source)))
    return failure();
  Tile positions = broadcast(e, convert(e, *index, ElementType::I64), shape);
  return gather(e, broadcast(e, *tile, source), positions, *axis);
}

ArrayRef<Builtin> getShapeBuiltins() {
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"zeros", "shape, dtype",
       "A tile of zeros. `shape` lists constants and spans.",
       [](Call &call) {
         return fill(call.e, call[0], {false, call.e.site}, call[1]);
       }},
      {"full", "shape, value, dtype",
       "A tile that holds `value` everywhere. `shape` lists constants and "
       "spans.",
       [](Call &call) { return fill(call.e, call[0], call[1], call[2]); }},
      {"arange", "n", "The `i64` tile 0, 1, ..., `n` - 1, for a constant `n`.",
       makeArange},
      {"table", "values, dtype",
       "A constant tile, from a list of constants or of such lists.",
       makeTable},
      {"pad", "x, value",
       "`x` with `value` in its missing positions, so that every axis is full.",
       padTile},
      {"trim", "x, shape", "`x` with the spans of `shape` added to its axes.",
       trimTile},
      {"broadcast", "x, shape", "`x`, stretched to `shape`.", broadcastTile},
      {"permute", "x, order",
       "`x` with its axes in this `order`. Of a tensor in host code, it gives "
       "a view.",
       permuteTile},
      {"reshape", "x, shape",
       "The elements of `x` in another `shape`, of which one entry may be -1. "
       "Axes that it cuts or merges must be full. Of a tensor in host code, it "
       "gives a view.",
       reshapeTile},
      {"flip", "x, axis", "`x` with a full `axis` reversed.", flipTile},
      {"cat", "tiles, axis=0", "The `tiles`, joined along a full `axis`.",
       [](Call &call) { return joinTiles(call, /*addsAxis=*/false); }},
      {"stack", "tiles, axis=0", "The `tiles`, joined along a new `axis`.",
       [](Call &call) { return joinTiles(call, /*addsAxis=*/true); }},
      {"gather", "x, index, axis",
       "The elements of `x` at the positions `index` along `axis`, as NumPy's "
       "`take_along_axis`. Outside the length it reads zero.",
       gatherTile},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
