#include "dialects/tile/Syntax.h"
#include "dialects/tile/TileOps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult MaskOp::verify() {
  return verifyLengths(*this, getLengths(), getLengthAxes(),
                       getShape(getType()).size());
}

OpFoldResult MaskOp::fold(FoldAdaptor adaptor) {
  auto isFull = [&](auto bound) {
    auto length = dyn_cast_if_present<IntegerAttr>(std::get<0>(bound));
    return length && length.getInt() >= getShape(getType())[std::get<1>(bound)];
  };
  if (llvm::all_of(llvm::zip(adaptor.getLengths(), getLengthAxes()), isFull))
    return getSource();
  auto splat = dyn_cast_if_present<SplatElementsAttr>(adaptor.getSource());
  if (splat && splat.getSplatValue<Attribute>() == adaptor.getFill())
    return getSource();
  return {};
}

LogicalResult ConvertOp::verify() {
  Type from = getElementTypeOrSelf(getSource()),
       to = getElementTypeOrSelf(getType());
  if ((from.isInteger() && to.isInteger()) || from.isInteger(1) ||
      to.isInteger(1))
    return emitOpError("needs a float on one side, and no i1");
  return success();
}

OpFoldResult ConvertOp::fold(FoldAdaptor adaptor) {
  return getSource().getType() == getType() ? getSource() : Value();
}

LogicalResult DotOp::verify() {
  ArrayRef<int64_t> a = getShape(getA()), b = getShape(getB()),
                    c = getShape(getAcc());
  size_t rank = c.size();
  if (rank < 2 || rank > 3 || a.size() != rank || b.size() != rank ||
      a.drop_back() != c.drop_back() || b.drop_back(2) != c.drop_back(2) ||
      b.back() != c.back() || a.back() != b[rank - 2])
    return emitOpError(
        "needs the shapes MxK, KxN and MxN, with one batch axis or none");
  Type left = getElementTypeOrSelf(getA()),
       right = getElementTypeOrSelf(getB());
  if (left != right && !(left.isFloat(8) && right.isFloat(8)))
    return emitOpError("needs operands of one type, or of two 8-bit floats");
  return success();
}

/// Checks the sources of an op that works along `axis`, and that its results
/// are like them, less that axis if it `drops` it.
static LogicalResult verifyAlongAxis(Operation *op, ValueRange sources,
                                     size_t axis, bool drops) {
  if (sources.empty() || axis >= getShape(sources.front()).size() ||
      !llvm::all_equal(
          llvm::map_range(sources, [](Value v) { return getShape(v); })))
    return op->emitOpError("needs sources of one shape that has the axis");
  SmallVector<int64_t> shape(getShape(sources.front()));
  if (drops)
    shape.erase(shape.begin() + axis);
  auto matches = [&](Value source, Value result) {
    return getShape(result).equals(shape) &&
           getElementTypeOrSelf(result) == getElementTypeOrSelf(source);
  };
  if (!llvm::all_of_zip(sources, op->getResults(), matches))
    return op->emitOpError("needs a result to match each source");
  return success();
}

static LogicalResult verifyCombiner(Operation *op, Block &block) {
  SmallVector<Type> once =
      llvm::map_to_vector(op->getResultTypes(),
                          [](Type type) { return getElementTypeOrSelf(type); });
  SmallVector<Type> twice = once;
  twice.append(once);
  if (block.empty() || !isa<YieldOp>(block.back()) ||
      !llvm::equal(block.getArgumentTypes(), twice) ||
      !llvm::equal(block.back().getOperandTypes(), once))
    return op->emitOpError(
        "needs a combiner that takes two of each element and yields one");
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  if (failed(verifyAlongAxis(*this, getSources(), getAxis(), /*drops=*/true)))
    return failure();
  for (auto [source, identity] : llvm::zip(getSources(), getIdentities()))
    if (getElementTypeOrSelf(source) != identity.getType())
      return emitOpError("needs an identity of each source's element type");
  return verifyCombiner(*this, *getBody());
}

LogicalResult ScanOp::verifyRegions() {
  if (failed(verifyAlongAxis(*this, getSources(), getAxis(), /*drops=*/false)))
    return failure();
  return verifyCombiner(*this, *getBody());
}

LogicalResult SortOp::verify() {
  return verifyAlongAxis(*this, getSources(), getAxis(), /*drops=*/false);
}

} // namespace tilec::tile
