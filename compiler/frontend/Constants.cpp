#include "compiler/frontend/Constants.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

using namespace mlir;

namespace tilec::frontend {

Integer getInteger(const Object &number) {
  if (const auto *truth = number.as<bool>())
    return {limits::kIntegerBits, *truth ? 1U : 0U};
  return *number.as<Integer>();
}

/// Rounds once, to nearest even. Empty if a finite number overflows.
static std::optional<APFloat> roundTo(const llvm::fltSemantics &semantics,
                                      const Object &number) {
  APFloat value(semantics);
  APFloat::opStatus status = APFloat::opOK;
  if (const auto *real = number.as<double>()) {
    bool losesInfo = false;
    value = APFloat(*real);
    status = value.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
    if (std::isinf(*real) && !value.isInfinity())
      return std::nullopt;
  } else {
    status = value.convertFromAPInt(getInteger(number), /*IsSigned=*/true,
                                    APFloat::rmNearestTiesToEven);
  }
  if (status & APFloat::opOverflow)
    return std::nullopt;
  return value;
}

double getDouble(const Object &number) {
  static_assert(limits::kIntegerBits < 1024,
                "every integer must round to a double");
  return roundTo(APFloat::IEEEdouble(), number)
      .value_or(APFloat(0.0))
      .convertToDouble();
}

ElementType getDefaultType(const Emitter &e, const Object &number) {
  if (number.is<bool>())
    return ElementType::Bool;
  return number.is<double>() ? e.defaultFloat : ElementType::I64;
}

TypedAttr fitConstant(Emitter &e, const Object &number, ElementType type) {
  Type irType = e.getType(type);
  if (auto real = dyn_cast<FloatType>(irType)) {
    std::optional<APFloat> value = roundTo(real.getFloatSemantics(), number);
    return value ? FloatAttr::get(real, *value) : nullptr;
  }
  if (number.is<double>())
    return nullptr;
  Integer value = getInteger(number);
  unsigned bits = getBits(type);
  bool fits = isSigned(type) ? value.isSignedIntN(bits) : value.isIntN(bits);
  return fits ? IntegerAttr::get(irType, value.trunc(bits)) : nullptr;
}

static bool holds(Operator op, std::partial_ordering order) {
  switch (op) {
  case Operator::Equal:
    return std::is_eq(order);
  case Operator::NotEqual:
    return std::is_neq(order);
  case Operator::Less:
    return std::is_lt(order);
  case Operator::LessEqual:
    return std::is_lteq(order);
  case Operator::Greater:
    return std::is_gt(order);
  default:
    return std::is_gteq(order);
  }
}

/// Python's `divmod`, and for a zero divisor NumPy's.
static std::pair<double, double> divideFloor(double a, double b) {
  double remainder = std::fmod(a, b);
  if (b == 0)
    return {a / b, remainder};
  double quotient = (a - remainder) / b;
  if (remainder == 0) {
    remainder = std::copysign(0.0, b);
  } else if ((b < 0) != (remainder < 0)) {
    remainder += b;
    quotient -= 1;
  }
  double floor = std::floor(quotient);
  return {quotient == 0 ? std::copysign(0.0, a / b)
                        : floor + (quotient - floor > 0.5 ? 1 : 0),
          remainder};
}

static Object foldFloats(Emitter &e, Operator op, const Operand &a,
                         const Operand &b) {
  double x = getDouble(a), y = getDouble(b);
  switch (op) {
  case Operator::Add:
    return x + y;
  case Operator::Subtract:
    return x - y;
  case Operator::Multiply:
    return x * y;
  case Operator::Divide:
    return x / y;
  case Operator::FloorDivide:
    return divideFloor(x, y).first;
  case Operator::Modulo:
    return divideFloor(x, y).second;
  case Operator::Power:
    return std::pow(x, y);
  default:
    return e.error(e.site, "'{}' works on integers, not on {}", getSpelling(op),
                   describe(a.is<double>() ? a : b));
  }
}

/// Sets `overflow` if the result has too many bits.
static Integer raise(Integer base, Integer exponent, bool &overflow) {
  Integer result(limits::kIntegerBits, 1);
  while (!exponent.isZero() && !overflow) {
    if (exponent[0])
      result = result.smul_ov(base, overflow);
    exponent.lshrInPlace(1);
    if (!exponent.isZero() && !overflow)
      base = base.smul_ov(base, overflow);
  }
  return result;
}

static Integer foldIntegers(Operator op, const Integer &x, const Integer &y,
                            bool &overflow) {
  switch (op) {
  case Operator::Add:
    return x.sadd_ov(y, overflow);
  case Operator::Subtract:
    return x.ssub_ov(y, overflow);
  case Operator::Multiply:
    // The wide check divides, which is slow.
    return x.isSignedIntN(64) && y.isSignedIntN(64) ? x * y
                                                    : x.smul_ov(y, overflow);
  case Operator::FloorDivide:
    return y.isZero() ? y : x.sfloordiv_ov(y, overflow);
  case Operator::Modulo:
    return y.isZero() ? y : x - (x.sfloordiv_ov(y, overflow) * y);
  case Operator::Power:
    return raise(x, y, overflow);
  case Operator::ShiftLeft:
    return x.isZero() ? x : x.sshl_ov(y, overflow);
  case Operator::ShiftRight:
    return x.ashr(y);
  case Operator::BitAnd:
    return x & y;
  case Operator::BitOr:
    return x | y;
  default:
    return x ^ y;
  }
}

Object foldBinary(Emitter &e, Operator op, const Operand &a, const Operand &b) {
  bool hasFloat = a.is<double>() || b.is<double>();
  if (op >= Operator::Equal && hasFloat)
    return holds(op, getDouble(a) <=> getDouble(b));
  if (hasFloat || op == Operator::Divide ||
      (op == Operator::Power && getInteger(b).isNegative()))
    return foldFloats(e, op, a, b);
  Integer x = getInteger(a), y = getInteger(b);
  if (op >= Operator::Equal)
    return holds(op, int{x.sgt(y)} <=> int{x.slt(y)});
  if ((op == Operator::ShiftLeft || op == Operator::ShiftRight) &&
      y.isNegative())
    return e.error(b.range, "cannot shift by {}; shift the other way",
                   formatConstant(b));
  if (op == Operator::Power)
    e.charge(y.getActiveBits() * int64_t{4});
  bool overflow = false;
  Integer result = foldIntegers(op, x, y, overflow);
  if (overflow)
    return e.error(
        e.site, "this constant needs more than {} bits; compute it as a float",
        limits::kIntegerBits);
  if (op >= Operator::BitAnd && a.is<bool>() && b.is<bool>())
    return !result.isZero();
  return result;
}

Object foldUnary(Emitter &e, Operator op, const Operand &a) {
  // A constant `bool` inverts as a run-time one does, and not to -2.
  if (op == Operator::Invert)
    return foldBinary(e, Operator::BitXor, a,
                      {a.is<bool>() ? true : makeInteger(-1), a.range});
  if (const auto *real = a.as<double>())
    return op == Operator::Negate ? -*real : *real;
  return foldBinary(e,
                    op == Operator::Negate ? Operator::Subtract : Operator::Add,
                    {makeInteger(0), a.range}, a);
}

FailureOr<int64_t> expectInteger(Emitter &e, const Operand &operand,
                                 StringRef role) {
  if (const auto *integer = operand.as<Integer>();
      integer && integer->isSignedIntN(64))
    return integer->getSExtValue();
  if (operand.isUnknown())
    return failure();
  if (operand.is<Integer>())
    return e.error(operand.range, "{} must fit in 64 bits, but this is {}",
                   role, formatConstant(operand));
  Report &report =
      e.error(operand.range, "{} must be a constant integer, but '{}' is {}",
              role, operand.range, describe(operand));
  if (const auto *tile = operand.as<Tile>(); tile && tile->shape.empty())
    report.note(
        {},
        "a parameter or extent is a constant if it is declared 'const', and "
        "a loop's counter if the loop is over a 'static_range'");
  return report;
}

FailureOr<bool> expectBool(Emitter &e, const Operand &operand, StringRef role) {
  if (operand.is<bool, Integer>())
    return !getInteger(operand).isZero();
  return e.error(operand.range,
                 "'{}' must be the constant True or False, but this is {}",
                 role, describe(operand));
}

FailureOr<ElementType> expectType(Emitter &e, const Operand &operand) {
  if (const auto *type = operand.as<ElementType>())
    return *type;
  if (operand.isUnknown())
    return failure();
  if (operand.is<PackedType>())
    return e.error(
        operand.range,
        "{0} is only for packing and unpacking; keep the bytes as u8, and "
        "write '.bitcast({0}).to(...)'",
        formatConstant(operand));
  return e.error(operand.range,
                 "expected an element type such as f32, but '{}' is {}",
                 operand.range, describe(operand));
}

Object makeTuple(Emitter &e, std::vector<Object> members) {
  e.charge(std::ssize(members) / 4);
  Tuple tuple(std::move(members));
  if (tuple.count > limits::kMembers || tuple.depth > limits::kDepth)
    return e.error(
        e.site,
        "a tuple may have {} members in {} levels, and this has more; "
        "use a tile",
        limits::kMembers, limits::kDepth);
  return tuple;
}

} // namespace tilec::frontend
