#include "compiler/autodiff/Builder.h"

#include "dialects/tile/Accuracy.h"

using namespace mlir;

namespace tilec::autodiff {

Place Place::of(tile::AccessOpInterface access) {
  Place place{access.getOffsets(),
              access.getExtents(),
              llvm::to_vector(access.getAxes()),
              llvm::to_vector(access.getSteps()),
              {},
              access.getMask()};
  for (auto [axis, length] :
       llvm::zip_equal(access.getLengthAxes(), access.getLengths()))
    place.lengths.emplace_back(axis, length);
  return place;
}

Place Place::map(const IRMapping &mapping) const {
  Place place = *this;
  for (Value &value : llvm::concat<Value>(place.offsets, place.extents))
    value = mapping.lookupOrDefault(value);
  for (auto &[axis, length] : place.lengths)
    length = mapping.lookupOrDefault(length);
  place.mask = mapping.lookupOrDefault(mask);
  return place;
}

void Place::add(Value offset, Value extent, int64_t axis) {
  offsets.push_back(offset);
  extents.push_back(extent);
  axes.push_back(axis);
  steps.push_back(1);
}

static Type withElement(Type type, Type element) {
  return tile::getTileType(tile::getShape(type), element);
}

Type getWideType(Type type) {
  return getElementTypeOrSelf(type).isF64()
             ? type
             : withElement(type, Float32Type::get(type.getContext()));
}

Value Builder::real(Type type, double value) {
  TypedAttr attr = getFloatAttr(getElementTypeOrSelf(type), value);
  if (auto tile = dyn_cast<ShapedType>(type))
    attr = DenseElementsAttr::get(tile, attr);
  return arith::ConstantOp::create(*this, attr);
}

Value Builder::convert(Value value, Type element) {
  if (getElementTypeOrSelf(value) == element)
    return value;
  // Widening loses nothing.
  if (auto earlier = value.getDefiningOp<tile::ConvertOp>();
      earlier && getElementTypeOrSelf(earlier.getSource()) == element &&
      getWideType(earlier.getSource().getType()) == value.getType())
    return earlier.getSource();
  return tile::ConvertOp::create(*this, withElement(value.getType(), element),
                                 value);
}

Value Builder::widen(Value value) {
  return convert(value, getElementTypeOrSelf(getWideType(value.getType())));
}

Value Builder::orZero(Value derivative, Value primal) {
  return derivative ? derivative : zero(getWideType(primal.getType()));
}

Value Builder::fadd(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return arith::AddFOp::create(*this, a, b);
}

Value Builder::fsub(Value a, Value b) {
  return arith::SubFOp::create(*this, a, b);
}

Value Builder::fmul(Value a, Value b) {
  return createOrFold<arith::MulFOp>(a, b);
}

Value Builder::fdiv(Value a, Value b) {
  return arith::DivFOp::create(*this, a, b,
                               getFastMath(getElementTypeOrSelf(a).isF64()
                                               ? tile::Accuracy::Precise
                                               : tile::Accuracy::Default));
}

Value Builder::fneg(Value a) { return createOrFold<arith::NegFOp>(a); }

Value Builder::fcompare(arith::CmpFPredicate predicate, Value a, Value b) {
  return arith::CmpFOp::create(*this, predicate, a, b);
}

Value Builder::where(Value condition, Value a, Value b) {
  Type type = (a ? a : b).getType();
  return select(condition, a ? a : zero(type), b ? b : zero(type));
}

Value Builder::spread(Value value, ArrayRef<int64_t> shape, int64_t axis) {
  auto axes = llvm::to_vector(llvm::seq(std::ssize(shape)));
  axes.erase(axes.begin() + axis);
  return tile::BroadcastOp::create(
      *this, tile::getTileType(shape, getElementTypeOrSelf(value)), value,
      axes);
}

Value Builder::sum(Value tile, int64_t axis) {
  Type element = getElementTypeOrSelf(tile);
  auto shape = llvm::to_vector(tile::getShape(tile));
  shape.erase(shape.begin() + axis);
  Type type = tile::getTileType(shape, element);
  if (tile::getShape(tile)[axis] == 1)
    return tile::ReshapeOp::create(*this, type, tile);
  auto reduce = tile::ReduceOp::create(*this, type, tile, zero(element), axis,
                                       /*commutative=*/true);
  InsertionGuard guard(*this);
  Block *body = createBlock(&reduce.getCombiner(), {}, {element, element},
                            {getLoc(), getLoc()});
  tile::YieldOp::create(*this,
                        fadd(body->getArgument(0), body->getArgument(1)));
  return reduce.getResult(0);
}

static Type withSize(Value tile, int64_t axis, int64_t size) {
  auto shape = llvm::to_vector(tile::getShape(tile));
  shape[axis] = size;
  return tile::getTileType(shape, getElementTypeOrSelf(tile));
}

Value Builder::slice(Value tile, int64_t axis, int64_t start, int64_t size,
                     int64_t step) {
  return tile::SliceOp::create(*this, withSize(tile, axis, size), tile, axis,
                               start, step);
}

Value Builder::concat(ValueRange tiles, int64_t axis) {
  if (tiles.size() == 1)
    return tiles.front();
  int64_t size = 0;
  for (Value tile : tiles)
    size += tile::getShape(tile)[axis];
  return tile::ConcatOp::create(*this, withSize(tiles.front(), axis, size),
                                tiles, axis);
}

Value Builder::transpose(Value tile) {
  auto order = llvm::to_vector(llvm::seq(std::ssize(tile::getShape(tile))));
  std::swap(order.end()[-1], order.end()[-2]);
  return createOrFold<tile::PermuteOp>(tile, order);
}

/// As ops take them: the shortest of each axis, in order.
static std::pair<SmallVector<Value>, SmallVector<int64_t>>
getOperands(Builder &b, Lengths lengths) {
  llvm::sort(lengths, llvm::less_first());
  SmallVector<Value> values;
  SmallVector<int64_t> axes;
  for (auto [axis, length] : lengths) {
    if (!axes.empty() && axes.back() == axis) {
      values.back() = b.smin(values.back(), length);
      continue;
    }
    values.push_back(length);
    axes.push_back(axis);
  }
  return {values, axes};
}

Value Builder::mask(Value tile, const Lengths &lengths) {
  if (lengths.empty())
    return tile;
  auto [values, axes] = getOperands(*this, lengths);
  return createOrFold<tile::MaskOp>(tile, values, axes,
                                    zero(getElementTypeOrSelf(tile)));
}

Value Builder::scratch(Type element, ValueRange extents, bool isZeroed) {
  constexpr int kAlignment = 16, kMappableRank = 5;
  int rank = static_cast<int>(extents.size());
  return tile::ScratchOp::create(
      *this,
      getType<tile::MemoryType>(rank, element, rank - 1, kAlignment,
                                /*wholeRows=*/false,
                                rank >= 1 && rank <= kMappableRank),
      extents, isZeroed);
}

static Type getElement(Value memory) {
  return cast<tile::MemoryType>(memory.getType()).getElementType();
}

Value Builder::load(Value memory, const Place &place, ArrayRef<int64_t> shape) {
  auto [lengths, axes] = getOperands(*this, place.lengths);
  return tile::LoadOp::create(
      *this, tile::getTileType(shape, getElement(memory)), memory,
      place.offsets, place.extents, place.axes, place.steps, lengths, axes,
      place.mask, /*other=*/Value());
}

tile::StoreOp Builder::store(Value tile, Value memory, const Place &place) {
  auto [lengths, axes] = getOperands(*this, place.lengths);
  return tile::StoreOp::create(*this, convert(tile, getElement(memory)), memory,
                               place.offsets, place.extents, place.axes,
                               place.steps, lengths, axes, place.mask);
}

tile::AtomicOp Builder::atomic(tile::AtomicKind kind, Value tile, Value memory,
                               const Place &place) {
  auto [lengths, axes] = getOperands(*this, place.lengths);
  return tile::AtomicOp::create(
      *this, kind, tile::MemoryOrder::Relaxed,
      convert(tile, getElement(memory)), memory, place.offsets, place.extents,
      place.axes, place.steps, lengths, axes, place.mask, /*expected=*/Value());
}

Value Builder::take(Value memory, const Place &place, Type type) {
  tile::AtomicOp exchange =
      atomic(tile::AtomicKind::Exchange, zero(type), memory, place);
  exchange->setAttr(kTakeAttr, getUnitAttr());
  return exchange;
}

Value Builder::testInside(const Place &place, ArrayRef<int64_t> shape) {
  auto stretch = [&](Value value) {
    return tile::getShape(value) == shape ? value : splat(value, shape);
  };
  Value isInside = place.mask ? place.mask : stretch(boolean(true));
  for (auto [offset, extent, axis, step] :
       llvm::zip_equal(place.offsets, place.extents, place.axes, place.steps)) {
    Value position = stretch(offset);
    if (axis >= 0)
      position =
          add(position, mul(coordinates(shape, axis, getI64Type()), step));
    isInside = bitAnd(isInside, ult(position, stretch(extent)));
  }
  return isInside;
}

scf::ForOp Builder::enterLoop(Value start, Value stop, Value step,
                              ValueRange initial) {
  auto loop =
      scf::ForOp::create(*this, start, stop, step, initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  setInsertionPointToStart(loop.getBody());
  return loop;
}

scf::IfOp Builder::enterIf(Value condition, TypeRange results) {
  auto branch = scf::IfOp::create(*this, results, condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  setInsertionPointToStart(branch.thenBlock());
  return branch;
}

void Builder::yield(ValueRange values) {
  setInsertionPointAfter(scf::YieldOp::create(*this, values)->getParentOp());
}

} // namespace tilec::autodiff
