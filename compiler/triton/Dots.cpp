#include "compiler/triton/Ttir.h"
#include "compiler/triton/Values.h"

using namespace mlir;

namespace tilec::triton {

// Values of Triton's enumerations.
constexpr int64_t kTF32 = 0, kTF32x3 = 1;
constexpr int64_t kE2M1 = 4;

/// Three products of tf32s: all those of high and low parts but the smallest.
static Value multiplyInParts(TileBuilder &b, Value x, Value y, Value zero) {
  constexpr int64_t kDroppedBits = (1 << 13) - 1;
  auto split = [&](Value whole) {
    Value high = arith::BitcastOp::create(
        b, whole.getType(), b.bitAnd(getBits(b, whole), ~kDroppedBits));
    return std::pair(high, b.apply<arith::SubFOp>(whole, high));
  };
  auto multiply = [&](Value left, Value right) -> Value {
    return tile::DotOp::create(b, left, right, zero, tile::Precision::TF32);
  };
  auto [xHigh, xLow] = split(x);
  auto [yHigh, yLow] = split(y);
  Value crossed = multiply(xLow, yHigh);
  crossed = b.apply<arith::AddFOp>(crossed, multiply(xHigh, yLow));
  // An infinity has no low part.
  Value isNan =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, crossed, crossed);
  crossed = b.select(isNan, zero, crossed);
  return b.apply<arith::AddFOp>(crossed, multiply(xHigh, yHigh));
}

/// As the language's own front end does, this leaves the sum with the
/// accumulator for a later pass to fold in.
Value convertDot(TileBuilder &b, const Computation &c) {
  auto [x, y, sum] = std::tie(c.operands[0], c.operands[1], c.operands[2]);
  Type given = getElementTypeOrSelf(x), wanted = getElementTypeOrSelf(sum);
  Type summed = wanted.isFloat(16) ? b.getF32Type() : wanted;
  Value zero = b.zero(withElement(sum, summed));
  int64_t asked = getInteger(c.op, "inputPrecision");
  tile::Precision precision = tile::Precision::Full;
  if (given.isF32() && asked == kTF32)
    precision = tile::Precision::TF32;
  if (given.isFloat(8) &&
      getInteger(c.op, "maxNumImpreciseAcc") > tile::getShape(x).back())
    precision = tile::Precision::Fast;
  Value product = given.isF32() && asked == kTF32x3
                      ? multiplyInParts(b, x, y, zero)
                      : tile::DotOp::create(b, x, y, zero, precision);
  if (wanted.isInteger())
    return b.add(sum, product);
  if (!matchPattern(sum, m_AnyZeroFloat()))
    product = b.apply<arith::AddFOp>(convertFloat(b, sum, summed), product);
  return convertFloat(b, product, wanted);
}

/// Each byte has two numbers of 4 bits, the earlier along `axis` in its low
/// half.
static Value unpackE2M1(TileBuilder &b, Value bytes, int64_t axis) {
  SmallVector<int64_t> shape(tile::getShape(bytes)), pairs = shape;
  pairs.insert(pairs.begin() + axis + 1, 2);
  auto axes = llvm::to_vector(llvm::seq(std::ssize(pairs)));
  axes.erase(axes.begin() + axis + 1);
  Value codes = broadcast(b, b.resize(bytes, 32), pairs, axes);
  codes =
      b.shr(codes, b.mul(b.coordinates(pairs, axis + 1, b.getI32Type()), 4));
  // As the top bits of an `f32`, but for the sign, they are 2^126 too small.
  Value sign = b.shl(b.bitAnd(codes, 8), 28);
  Value bits = b.bitOr(sign, b.shl(b.bitAnd(codes, 7), 22));
  Value small =
      arith::BitcastOp::create(b, withElement(bits, b.getF32Type()), bits);
  Value scale = arith::ConstantOp::create(b, b.getF32FloatAttr(0x1p126F));
  shape[axis] *= 2;
  return reshape(b, b.apply<arith::MulFOp>(small, b.splat(scale, pairs)),
                 shape);
}

/// A byte is a power of two, and 255 is NaN.
static Value decodeScales(TileBuilder &b, Value scales) {
  if (isa<FloatType>(getElementTypeOrSelf(scales)))
    return convertFloat(b, scales, b.getF32Type());
  Value exponents = b.resize(scales, 32);
  Value bits =
      b.bitOr(b.shl(exponents, 23), b.resize(b.eq(exponents, 255), 32));
  return arith::BitcastOp::create(b, withElement(bits, b.getF32Type()), bits);
}

/// `scales` has a row for each row of a left operand, or column of a right one.
static Value applyScales(TileBuilder &b, Value matrix, Value scales,
                         int64_t depthAxis) {
  SmallVector<int64_t> shape(tile::getShape(matrix)), blocks = shape;
  auto axes = llvm::to_vector(llvm::seq(std::ssize(shape)));
  scales = decodeScales(b, scales);
  if (depthAxis != axes.back()) {
    SmallVector<int64_t> order = axes;
    std::swap(order[depthAxis], order.back());
    scales = tile::PermuteOp::create(b, scales, order);
    ++axes.back();
  }
  blocks[depthAxis] = tile::getShape(scales)[depthAxis];
  blocks.insert(blocks.begin() + depthAxis + 1,
                shape[depthAxis] / blocks[depthAxis]);
  return b.apply<arith::MulFOp>(
      convertFloat(b, matrix, b.getF32Type()),
      reshape(b, broadcast(b, scales, blocks, axes), shape));
}

/// As on a GPU with no scaled instructions: the operands are scaled into 16
/// bits.
Value convertScaledDot(TileBuilder &b, const Computation &c) {
  ArrayRef<int32_t> counts =
      getProperty<DenseI32ArrayAttr>(c.op, "operandSegmentSizes");
  bool hasHalf = llvm::any_of(c.operands.take_front(2), [](Value operand) {
    return getElementTypeOrSelf(operand).isF16();
  });
  auto widen = [&](unsigned side, StringRef format, StringRef packsDepth) {
    Value matrix = c.operands[side];
    int64_t last = std::ssize(tile::getShape(matrix)) - 1;
    int64_t depthAxis = last - side, otherAxis = last - 1 + side;
    auto isAlongDepth = getProperty<BoolAttr>(c.op, packsDepth);
    if (getInteger(c.op, format) == kE2M1)
      matrix = unpackE2M1(b, matrix,
                          !isAlongDepth || isAlongDepth.getValue() ? depthAxis
                                                                   : otherAxis);
    if (counts[3 + side] > 0)
      matrix = applyScales(
          b, matrix, side == 0 ? c.operands[3] : c.operands.back(), depthAxis);
    return convertFloat(b, matrix, hasHalf ? b.getF16Type() : b.getBF16Type());
  };
  std::array operands{widen(0, "a_elem_type", "lhs_k_pack"),
                      widen(1, "b_elem_type", "rhs_k_pack"), c.operands[2]};
  return convertDot(b, {c.op, operands, c.type});
}

} // namespace tilec::triton
