#include "compiler/frontend/Tiles.h"

#include "compiler/frontend/Access.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

FailureOr<Tile> expectTile(Emitter &e, const Operand &operand) {
  if (const auto *tile = operand.as<Tile>()) {
    if (!tile->packing)
      return *tile;
    return e.error(operand.range, "'{}' is {}; widen it first, with '.to'",
                   operand.range, describe(operand));
  }
  if (operand.isUnknown())
    return failure();
  if (operand.isNumber())
    return materialize(e, operand, getDefaultType(e, operand));
  if (operand.is<View>()) {
    FailureOr<Place> place = locate(e, operand, {}, operand.range);
    if (failed(place))
      return failure();
    return load(e, *place);
  }
  Report &report =
      e.error(operand.range, "expected a number or a tile, but '{}' is {}",
              operand.range, describe(operand));
  if (operand.is<Span>())
    report.note(
        {},
        "its positions are '{0}.index', and the first of them is '{0}.start'",
        operand.range);
  return report;
}

FailureOr<Value> expectIndex(Emitter &e, const Operand &operand,
                             StringRef role) {
  if (operand.isUnknown())
    return failure();
  const auto *view = operand.as<View>();
  if (operand.is<Integer, Tile>() || (view && view->free.empty())) {
    FailureOr<Tile> tile = expectTile(e, operand);
    if (failed(tile))
      return failure();
    if (tile->shape.empty() && isInteger(tile->type))
      return convert(e, *tile, ElementType::I64).value;
  }
  Report &report =
      e.error(operand.range, "{} must be an integer scalar, but '{}' is {}",
              role, operand.range, describe(operand));
  const auto *tile = operand.as<Tile>();
  if (operand.is<double>() || (tile && tile->shape.empty()))
    report.note({}, "divide with '//' or 'cdiv', or convert with '.to(i64)'");
  return report;
}

FailureOr<Tile> expectMask(Emitter &e, const Operand &operand) {
  FailureOr<Tile> tile = expectTile(e, operand);
  if (failed(tile) || tile->type == ElementType::Bool)
    return tile;
  return e.error(operand.range,
                 "a mask must be bool, but '{0}' is {1}; write '{0} != 0'",
                 operand.range, describe(operand));
}

FailureOr<int64_t> expectCapacity(Emitter &e, const Operand &operand) {
  FailureOr<int64_t> capacity = expectInteger(e, operand, "a capacity");
  if (succeeded(capacity) && *capacity < 1)
    return e.error(operand.range,
                   "a capacity must be at least 1, but this is {}", *capacity);
  return capacity;
}

FailureOr<Shape> expectShape(Emitter &e, const Operand &operand) {
  const auto *tuple = operand.as<Tuple>();
  Shape shape;
  for (const Object &entry : tuple ? tuple->get() : ArrayRef<Object>(operand)) {
    if (const auto *span = entry.as<Span>()) {
      shape.push_back(span->axis);
      continue;
    }
    if (!entry.is<Integer>())
      return e
          .error(operand.range,
                 "a shape lists constant integers and spans, but this "
                 "one has {}",
                 describe(entry))
          .note({}, "declare an extent 'const', or cover it with 'tiles' and "
                    "list the span");
    FailureOr<int64_t> capacity = expectCapacity(e, {entry, operand.range});
    if (failed(capacity))
      return failure();
    shape.push_back({*capacity});
  }
  if (failed(checkShape(e, shape)))
    return failure();
  return shape;
}

FailureOr<int64_t> expectAxis(Emitter &e, const Operand &operand,
                              int64_t rank) {
  FailureOr<int64_t> axis = expectInteger(e, operand, "an axis");
  if (failed(axis))
    return failure();
  if (*axis < -rank || *axis >= rank)
    return e.error(operand.range,
                   "a tile with {} has no axis {}; axes count from 0",
                   syntax::countOf(rank, "axis", "axes"), *axis);
  return *axis < 0 ? *axis + rank : *axis;
}

LogicalResult checkShape(Emitter &e, const Shape &shape) {
  if (shape.empty())
    return success();
  if (!e.isOnDevice)
    return e.error(e.site,
                   "host code has no tiles; move this into a 'grid' loop");
  if (shape.size() > limits::kTileRank)
    return e.error(
        e.site,
        "a tile may have {} axes, but this would have {}; merge some "
        "with 'reshape', or loop over one",
        limits::kTileRank, shape.size());
  uint64_t elements = 1;
  for (const Axis &axis : shape)
    elements = llvm::SaturatingMultiply<uint64_t>(elements, axis.capacity);
  if (std::cmp_greater(elements, limits::kTileElements))
    return e.error(
        e.site,
        "a tile may have {} elements, but this would have the shape {}; "
        "take it in parts, with 'tiles'",
        limits::kTileElements, describe(shape));
  return success();
}

FailureOr<Tile> materialize(Emitter &e, const Operand &number, ElementType type,
                            const Shape &shape) {
  if (TypedAttr element = fitConstant(e, number, type))
    return Tile{e.createConstant(element, e.getType(type, shape)), type, shape};
  return e.error(number.range,
                 "the constant {} does not fit in {}; change it, or convert "
                 "what it meets with '.to'",
                 formatConstant(number), getName(type));
}

Tile convert(Emitter &e, const Tile &tile, ElementType type) {
  if (type == ElementType::F64 && tile.getTwin())
    return {tile.getTwin(), type, tile.shape};
  ElementType from = tile.type;
  Type result = e.getType(type, tile.shape);
  Value value = tile.value;
  if (result == value.getType())
    return {value, type, tile.shape};
  if (type == ElementType::Bool && isFloat8(from))
    return convert(e, convert(e, tile, ElementType::F32), type);
  if (from == ElementType::Bool && isFloat(type))
    return convert(e, convert(e, tile, ElementType::I32), type);

  if (type == ElementType::Bool) {
    Value zero = e.createZero(value.getType());
    value = isFloat(from) ? e.compare(arith::CmpFPredicate::UNE, value, zero)
                          : e.compare(arith::CmpIPredicate::ne, value, zero);
  } else if (isFloat(from) || isFloat(type)) {
    value = e.create<tile::ConvertOp>(result, value,
                                      isUnsigned(from) || isUnsigned(type));
  } else if (getBits(type) < getBits(from)) {
    value = e.create<arith::TruncIOp>(result, value);
  } else if (isSigned(from)) {
    value = e.create<arith::ExtSIOp>(result, value);
  } else {
    value = e.create<arith::ExtUIOp>(result, value);
  }
  return {value, type, tile.shape};
}

FailureOr<Tile> coerce(Emitter &e, const Operand &operand, ElementType type) {
  if (operand.isNumber())
    return materialize(e, operand, type);
  FailureOr<Tile> tile = expectTile(e, operand);
  if (failed(tile))
    return failure();
  if (!widensTo(tile->type, type))
    return e
        .error(operand.range,
               "this is {0} where {1} is needed, and nothing narrows or "
               "changes kind by itself; convert it with '.to({1})'",
               getName(tile->type), getName(type))
        .append(operand.range, ".to(" + StringRef(getName(type)) + ")");
  return convert(e, *tile, type);
}

/// Broadcasts `other` into `shape`, which is left half done if they clash.
static bool tryMeetShape(Shape &shape, const Shape &other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.size() - shape.size(), Axis{1});
  for (auto [axis, met] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other))) {
    if (axis.stretches())
      axis = met;
    else if (axis.capacity == met.capacity)
      axis.unite(met);
    else if (!met.stretches())
      return false;
  }
  return true;
}

LogicalResult meetShape(Emitter &e, Shape &shape, const Tile &tile,
                        SourceRange range) {
  Shape met = shape;
  if (!tryMeetShape(met, tile.shape))
    return e
        .error(e.site,
               "'{}' has the shape {}, which does not broadcast with {}", range,
               describe(tile.shape), describe(shape))
        .note({}, "shapes line up from their last axis, and only a full axis "
                  "of capacity 1 "
                  "stretches; add one with '[:, None]'");
  shape = std::move(met);
  return checkShape(e, shape);
}

LogicalResult fitShape(Emitter &e, Shape &shape, const Tile &tile,
                       SourceRange range) {
  Shape met = shape;
  bool fits = tryMeetShape(met, tile.shape);
  // As in NumPy, leading axes of one element are let go.
  while (met.size() > shape.size() && met.front().stretches())
    met.erase(met.begin());
  if (shape.empty() && !met.empty())
    return e.error(range,
                   "'{}' has the shape {}, but there is room for one element; "
                   "reduce it, or index with a span",
                   range, describe(tile.shape));
  if (!fits || getCapacities(met) != getCapacities(shape))
    return e.error(
        range,
        "'{}' has the shape {}, but must fill {}; give each axis the same "
        "capacity, or the capacity 1",
        range, describe(tile.shape), describe(shape));
  shape = std::move(met);
  return success();
}

Tile broadcast(Emitter &e, const Tile &tile, const Shape &shape,
               ArrayRef<int64_t> axes) {
  Type type = e.getType(tile.type, shape);
  if (type == tile.value.getType())
    return {tile.value, tile.type, shape};
  if (TypedAttr element;
      tile.shape.empty() && matchPattern(tile.value, m_Constant(&element)))
    return {e.createConstant(element, type), tile.type, shape};
  return {e.create<tile::BroadcastOp>(type, tile.value, axes), tile.type,
          shape};
}

Tile broadcast(Emitter &e, const Tile &tile, const Shape &shape) {
  int64_t rank = std::ssize(shape), added = rank - tile.getRank();
  if (added < 0)
    return broadcast(
        e, reshape(e, tile, {tile.shape.begin() - added, tile.shape.end()}),
        shape);
  return broadcast(e, tile, shape, llvm::to_vector(llvm::seq(added, rank)));
}

Tile reshape(Emitter &e, const Tile &tile, const Shape &shape) {
  Type type = e.getType(tile.type, shape);
  if (tile.shape.empty() || type == tile.value.getType())
    return broadcast(e, tile, shape, {});
  return {e.create<tile::ReshapeOp>(type, tile.value), tile.type, shape};
}

/// The type in which operands meet, each of which is a tile or a constant.
static FailureOr<ElementType> meetTypes(Emitter &e,
                                        ArrayRef<Operand> operands) {
  ElementType type = ElementType::Bool;
  const Operand *widest = nullptr;
  for (const Operand &operand : operands) {
    const auto *tile = operand.as<Tile>();
    if (!tile)
      continue;
    std::optional<ElementType> met = promote(type, tile->type);
    if (!met) {
      bool hasFloat = isFloat(type) || isFloat(tile->type);
      return e.error(
          e.site,
          "'{}' is {} and '{}' is {}, and neither type holds the other; "
          "convert one, as with '.to({})'",
          widest->range, getName(type), operand.range, getName(tile->type),
          hasFloat ? "f32" : "i64");
    }
    if (*met == tile->type)
      widest = &operand;
    type = *met;
  }
  for (const Operand &operand : operands)
    if (operand.is<double>()
            ? !isFloat(type)
            : operand.is<Integer>() && type == ElementType::Bool)
      type = getDefaultType(e, operand);
  return type;
}

FailureOr<std::vector<Tile>> meet(Emitter &e, ArrayRef<Operand> operands,
                                  bool keepShapes) {
  std::vector<Operand> loaded;
  Shape shape;
  for (const Operand &operand : operands) {
    if (operand.isNumber()) {
      loaded.push_back(operand);
      continue;
    }
    FailureOr<Tile> tile = expectTile(e, operand);
    if (failed(tile) ||
        (!keepShapes && failed(meetShape(e, shape, *tile, operand.range))))
      return failure();
    loaded.emplace_back(*tile, operand.range);
  }
  FailureOr<ElementType> type = meetTypes(e, loaded);
  if (failed(type))
    return failure();
  std::vector<Tile> tiles;
  for (const Operand &operand : loaded) {
    FailureOr<Tile> tile = operand.isNumber()
                               ? materialize(e, operand, *type, shape)
                               : convert(e, *operand.as<Tile>(), *type);
    if (failed(tile))
      return failure();
    tiles.push_back(keepShapes ? *tile : broadcast(e, *tile, shape));
  }
  return tiles;
}

Value getLength(Emitter &e, const Axis &axis) {
  Value length;
  for (const Bound &bound : axis.bounds)
    length =
        length ? e.create<arith::MinSIOp>(length, bound.length) : bound.length;
  return length;
}

Lengths::Lengths(Emitter &e, const Shape &shape) {
  for (auto [position, axis] : llvm::enumerate(shape)) {
    if (axis.isFull())
      continue;
    values.push_back(getLength(e, axis));
    axes.push_back(static_cast<int64_t>(position));
  }
}

Tile mask(Emitter &e, const Tile &tile, Value fill,
          std::optional<int64_t> axis) {
  Tile result = tile;
  Shape masked = tile.shape;
  for (int64_t i = 0; i < tile.getRank(); ++i)
    (axis.value_or(i) == i ? result.shape : masked)[i].bounds.clear();
  Lengths lengths(e, masked);
  if (!lengths.values.empty())
    result.value =
        e.create<tile::MaskOp>(tile.value, lengths.values, lengths.axes, fill);
  return result;
}

Tile createIota(Emitter &e, const Axis &axis, ElementType type) {
  return {e.create<tile::IotaOp>(e.getType(type, {axis})), type, {axis}};
}

} // namespace tilec::frontend
