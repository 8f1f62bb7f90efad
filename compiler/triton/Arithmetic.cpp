#include "compiler/triton/Ttir.h"
#include "compiler/triton/Values.h"
#include "dialects/tile/Accuracy.h"

using namespace mlir;

namespace tilec::triton {

/// As in Triton's enumeration.
constexpr int64_t kRoundTowardZero = 0;

Type withElement(Value value, Type element) {
  return tile::getTileType(tile::getShape(value), element);
}

static unsigned getWidth(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

Value getBits(TileBuilder &b, Value value) {
  return b.createOrFold<arith::BitcastOp>(
      withElement(value, b.getIntegerType(getWidth(value))), value);
}

Value convertFloat(TileBuilder &b, Value value, Type element) {
  return b.createOrFold<tile::ConvertOp>(withElement(value, element), value);
}

static Value convertNumber(TileBuilder &b, Value value, Type type,
                           bool isUnsigned) {
  if (getElementTypeOrSelf(type).isInteger(1))
    return b.resize(
        convertNumber(b, value, withElement(value, b.getI32Type()), false), 1);
  if (getWidth(value) == 1)
    value = isUnsigned ? b.resize(value, 32) : b.mul(b.resize(value, 32), -1);
  return tile::ConvertOp::create(b, type, value, isUnsigned);
}

/// Rounds to nearest, and takes one step back where that led away from zero.
static Value truncateFloat(TileBuilder &b, Value value, Type type) {
  Value nearest = convertFloat(b, value, getElementTypeOrSelf(type));
  Value isBeyond = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OGT,
      math::AbsFOp::create(
          b, convertFloat(b, nearest, getElementTypeOrSelf(value))),
      math::AbsFOp::create(b, value));
  return arith::BitcastOp::create(
      b, type,
      b.sub(getBits(b, nearest), b.resize(isBeyond, getWidth(nearest))));
}

/// On its way to an `f8E5M2`, Triton saturates even an infinity.
static Value saturate(TileBuilder &b, Value value, Type element) {
  constexpr double kLargest = 57344;
  if (!isa<Float8E5M2Type>(element) || getWidth(value) == 8)
    return value;
  value =
      getWidth(value) == 16 ? convertFloat(b, value, b.getF32Type()) : value;
  auto limit = [&](double bound) {
    Value scalar = arith::ConstantOp::create(
        b, b.getFloatAttr(getElementTypeOrSelf(value), bound));
    return broadcast(b, scalar, tile::getShape(value), {});
  };
  Value capped = b.apply<arith::MinimumFOp>(value, limit(kLargest));
  return b.apply<arith::MaximumFOp>(capped, limit(-kLargest));
}

static Value clamp(TileBuilder &b, const Computation &c) {
  auto [x, low, high] = std::tie(c.operands[0], c.operands[1], c.operands[2]);
  if (getInteger(c.op, "propagateNan") != 0)
    return b.apply<arith::MinimumFOp>(b.apply<arith::MaximumFOp>(x, low), high);
  return b.apply<arith::MinNumFOp>(b.apply<arith::MaxNumFOp>(x, low), high);
}

/// As near as the instructions that Triton picks.
static tile::Accuracy getAccuracy(Operation *op) {
  if (isa<math::Exp2Op>(op))
    return tile::Accuracy::Fast;
  return isa<arith::DivFOp, math::ExpOp, math::LogOp, math::Log2Op,
             math::SqrtOp, math::RsqrtOp, math::ErfOp, math::SinOp,
             math::CosOp>(op)
             ? tile::Accuracy::Default
             : tile::Accuracy::Precise;
}

/// `tile` has these only in 32 and 64 bits.
static Value convertFunction(TileBuilder &b, const Computation &c) {
  Type element = getElementTypeOrSelf(c.type);
  Type wide = element.isF64() ? element : b.getF32Type();
  OperationState state(b.getLoc(), c.op->getName());
  for (Value operand : c.operands)
    state.addOperands(convertFloat(b, operand, wide));
  state.addTypes(state.operands.front().getType());
  state.addAttribute("fastmath", b.getAttr<arith::FastMathFlagsAttr>(
                                     getFastMath(getAccuracy(c.op))));
  return convertFloat(b, b.OpBuilder::create(state)->getResult(0), element);
}

Value convertArithmetic(TileBuilder &b, const Computation &c) {
  if (c.operands.empty())
    return nullptr;
  Operation *op = c.op;
  Value x = c.operands.front(), y = c.operands.back();
  Type element = getElementTypeOrSelf(c.type);
  if (isa<arith::SIToFPOp, arith::FPToSIOp, arith::UIToFPOp, arith::FPToUIOp>(
          op))
    return convertNumber(b, x, c.type,
                         isa<arith::UIToFPOp, arith::FPToUIOp>(op));
  if (auto rounding = getProperty<IntegerAttr>(op, "rounding");
      rounding && rounding.getInt() == kRoundTowardZero)
    return truncateFloat(b, x, c.type);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) || isNamed(op, "tt.fp_to_fp"))
    return convertFloat(b, saturate(b, x, element), element);
  // MLIR leaves these undefined for the least integer.
  if (APInt divisor; isa<arith::DivSIOp, arith::RemSIOp>(op) &&
                     matchPattern(y, m_ConstantInt(&divisor)) &&
                     divisor.isAllOnes())
    return b.mul(x, isa<arith::DivSIOp>(op) ? -1 : 0);
  if (isa<math::AbsFOp>(op) && element.isFloat(8))
    return arith::BitcastOp::create(b, c.type,
                                    b.bitAnd(getBits(b, x), INT8_MAX));
  if (isa<arith::DivFOp, arith::RemFOp>(op) ||
      (isa_and_present<math::MathDialect>(op->getDialect()) &&
       isa<FloatType>(element) && !isa<math::AbsFOp>(op)))
    return convertFunction(b, c);
  if (isNamed(op, "tt.bitcast"))
    return b.createOrFold<arith::BitcastOp>(c.type, x);
  if (isNamed(op, "tt.precise_sqrt"))
    return math::SqrtOp::create(b, x);
  if (isNamed(op, "tt.precise_divf"))
    return arith::DivFOp::create(b, x, y);
  if (isNamed(op, "tt.mulhiui"))
    return arith::MulUIExtendedOp::create(b, x, y).getHigh();
  if (isNamed(op, "tt.clampf"))
    return clamp(b, c);
  if (isNamed(op, "tt.dot"))
    return convertDot(b, c);
  if (isNamed(op, "tt.dot_scaled"))
    return convertScaledDot(b, c);
  if (isNamed(op, "tt.histogram"))
    return convertHistogram(b, c);
  return nullptr;
}

} // namespace tilec::triton
