#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec::tile {

/// The splat of `type` that a rearrangement of `constant` gives, or null.
static Attribute foldSplat(Attribute constant, Type type) {
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  if (!isa_and_present<IntegerAttr, FloatAttr>(constant))
    return {};
  auto tile = dyn_cast<ShapedType>(type);
  return tile ? DenseElementsAttr::get(tile, constant) : constant;
}

/// Whether `from` and `to` hold one element type, in shapes that can differ
/// only along `axis`.
static bool differOnlyAlong(Value from, Value to, size_t axis) {
  SmallVector<int64_t> shape(getShape(from));
  if (axis >= shape.size() || shape.size() != getShape(to).size())
    return false;
  shape[axis] = getShape(to)[axis];
  return getShape(to).equals(shape) &&
         getElementTypeOrSelf(from) == getElementTypeOrSelf(to);
}

LogicalResult TableOp::verify() {
  if (getType().getRank() != 1 ||
      getElements().getShapedType().getShape() != getType().getShape() ||
      getElements().getElementType() != getType().getElementType())
    return emitOpError("needs rank 1, and an element for each position");
  return success();
}

SmallVector<APInt> TableOp::getBits() {
  if (getType().getElementType().isInteger())
    return llvm::to_vector(getElements().getValues<APInt>());
  return llvm::map_to_vector(
      getElements().getValues<APFloat>(),
      [](const APFloat &element) { return element.bitcastToAPInt(); });
}

LogicalResult IotaOp::verify() {
  if (getShape(getType()).size() != 1)
    return emitOpError("must have rank 1");
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getShape(getSource()), to = getShape(getType());
  if (getAxes().size() != from.size() ||
      getElementTypeOrSelf(getSource()) != getElementTypeOrSelf(getType()))
    return emitOpError(
        "needs an axis for each of the source's, and its element type");
  int64_t previous = -1;
  for (auto [size, axis] : llvm::zip(from, getAxes())) {
    if (axis <= previous || axis >= std::ssize(to) ||
        (size != 1 && size != to[axis]))
      return emitOpError(
          "needs rising axes that keep their size or stretch from 1");
    previous = axis;
  }
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  if (auto inner = getSource().getDefiningOp<BroadcastOp>()) {
    setAxes(llvm::map_to_vector(inner.getAxes(),
                                [&](int64_t axis) { return getAxes()[axis]; }));
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  return foldSplat(adaptor.getSource(), getType());
}

void PermuteOp::build(OpBuilder &builder, OperationState &state, Value source,
                      ArrayRef<int64_t> order) {
  build(builder, state,
        getTileType(applyPermutation(getShape(source), order),
                    getElementTypeOrSelf(source)),
        source, order);
}

LogicalResult PermuteOp::verify() {
  ArrayRef<int64_t> from = getShape(getSource());
  if (getOrder().size() != from.size() || !isPermutationVector(getOrder()) ||
      !getShape(getType()).equals(applyPermutation(from, getOrder())) ||
      getElementTypeOrSelf(getSource()) != getElementTypeOrSelf(getType()))
    return emitOpError("must give the source with its axes permuted");
  return success();
}

OpFoldResult PermuteOp::fold(FoldAdaptor adaptor) {
  if (isIdentityPermutation(getOrder()) && getSource().getType() == getType())
    return getSource();
  if (auto inner = getSource().getDefiningOp<PermuteOp>()) {
    setOrder(applyPermutation(inner.getOrder(), getOrder()));
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  return foldSplat(adaptor.getSource(), getType());
}

LogicalResult ReshapeOp::verify() {
  if (llvm::product_of(getShape(getSource())) !=
          llvm::product_of(getShape(getType())) ||
      getElementTypeOrSelf(getSource()) != getElementTypeOrSelf(getType()))
    return emitOpError("must keep the count and type of the elements");
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  if (auto inner = getSource().getDefiningOp<ReshapeOp>()) {
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  return foldSplat(adaptor.getSource(), getType());
}

LogicalResult SliceOp::verify() {
  if (!differOnlyAlong(getSource(), getResult(), getAxis()))
    return emitOpError("may change only the size of its axis");
  int64_t first = getStartAttr().getInt();
  int64_t last =
      first + (getStepAttr().getInt() * (getShape(getType())[getAxis()] - 1));
  if (std::min(first, last) < 0 ||
      std::max(first, last) >= getShape(getSource())[getAxis()])
    return emitOpError("reaches outside the source");
  return success();
}

LogicalResult ConcatOp::verify() {
  int64_t total = 0;
  for (Value source : getSources()) {
    if (!differOnlyAlong(source, getResult(), getAxis()))
      return emitOpError("may change only the size of its axis");
    total += getShape(source)[getAxis()];
  }
  if (getSources().empty() || total != getShape(getType())[getAxis()])
    return emitOpError("must be as long as its sources together");
  return success();
}

LogicalResult GatherOp::verify() {
  if (!differOnlyAlong(getSource(), getResult(), getAxis()) ||
      getShape(getIndex()) != getShape(getType()))
    return emitOpError("needs an index of the result's shape, which is the "
                       "source's but for the axis");
  return success();
}

} // namespace tilec::tile
