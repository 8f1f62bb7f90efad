#include "runtime/kernel/Arithmetic.h"

#include "runtime/kernel/IntegerArithmetic.h"
#include "runtime/kernel/Numbers.h"

#include <cmath>
#include <stdexcept>

namespace tilec {

static double pickExtreme(double a, double b, bool greatest) {
  if (std::isnan(a) || std::isnan(b))
    return a + b;
  bool isLess = a == b ? std::signbit(a) : a < b;
  return isLess == greatest ? b : a;
}

/// A double has over twice the digits of any narrower float, so rounding one of
/// its sums, products, quotients or roots again does no harm.
static double computeFloat(Opcode opcode, double a, double b, double c) {
  switch (opcode) {
  case Opcode::Add:
    return a + b;
  case Opcode::Subtract:
    return a - b;
  case Opcode::Multiply:
    return a * b;
  case Opcode::Divide:
    return a / b;
  case Opcode::Remainder:
    return std::fmod(a, b);
  case Opcode::Minimum:
    return pickExtreme(a, b, false);
  case Opcode::Maximum:
    return pickExtreme(a, b, true);
  case Opcode::Abs:
    return std::fabs(a);
  case Opcode::Fma:
    return std::fma(a, b, c);
  case Opcode::Power:
    return std::pow(a, b);
  case Opcode::Floor:
    return std::floor(a);
  case Opcode::Ceil:
    return std::ceil(a);
  case Opcode::Truncate:
    return std::trunc(a);
  case Opcode::RoundEven:
    return std::rint(a);
  case Opcode::Sqrt:
    return std::sqrt(a);
  case Opcode::Rsqrt:
    return 1 / std::sqrt(a);
  case Opcode::Exp:
    return std::exp(a);
  case Opcode::Exp2:
    return std::exp2(a);
  case Opcode::Log:
    return std::log(a);
  case Opcode::Log2:
    return std::log2(a);
  case Opcode::Log1p:
    return std::log1p(a);
  case Opcode::Sin:
    return std::sin(a);
  case Opcode::Cos:
    return std::cos(a);
  case Opcode::Tanh:
    return std::tanh(a);
  case Opcode::Erf:
    return std::erf(a);
  default:
    throw std::logic_error("an integer operation was applied to floats");
  }
}

/// `a * b + c` for floats narrower than a double, rounded to odd so that the
/// one rounding that counts is the caller's.
static double fuseNarrow(double a, double b, double c) {
  double product = a * b, sum = product + c;
  if (!std::isfinite(sum))
    return sum;
  double part = sum - product, lost = (product - (sum - part)) + (c - part);
  if (lost == 0 || fromDouble(ElementType::F64, sum) % 2 == 1)
    return sum;
  return std::nextafter(sum, lost * HUGE_VAL);
}

uint64_t compute(Opcode opcode, ElementType type, uint64_t a, uint64_t b,
                 uint64_t c) {
  int width = getBitWidth(type);
  if (isSigned(type))
    return wrap(type, computeInteger(opcode, width, extendSign(type, a),
                                     extendSign(type, b)));
  if (!isFloat(type))
    return wrap(type, computeInteger(opcode, width, a, b));
  double x = toDouble(type, a), y = toDouble(type, b), z = toDouble(type, c);
  return fromDouble(type, opcode == Opcode::Fma && type != ElementType::F64
                              ? fuseNarrow(x, y, z)
                              : computeFloat(opcode, x, y, z));
}

template <typename T>
static Relation relate(T a, T b) {
  if (a == b)
    return kEqual;
  if (a < b)
    return kLess;
  return a > b ? kGreater : kUnordered;
}

Relation compare(ElementType type, uint64_t a, uint64_t b) {
  if (isSigned(type))
    return relate(extendSign(type, a), extendSign(type, b));
  return isFloat(type) ? relate(toDouble(type, a), toDouble(type, b))
                       : relate(a, b);
}

} // namespace tilec
