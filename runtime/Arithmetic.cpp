#include "runtime/Arithmetic.h"

#include "runtime/Numbers.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace tilec {

/// Holds every integer of every type, and their quotients.
using Wide = __int128;

static Wide widen(ElementType type, uint64_t bits) {
  return isSigned(type) ? Wide{extendSign(type, bits)} : Wide{bits};
}

/// `direction` is -1 to round down, 1 to round up and 0 to truncate.
static Wide divide(Wide a, Wide b, int direction) {
  if (b == 0)
    return 0;
  Wide quotient = a / b;
  int sign = (a < 0) == (b < 0) ? 1 : -1;
  return quotient * b != a && sign == direction ? quotient + sign : quotient;
}

/// The result may have bits above the type's width.
static uint64_t computeInteger(Operation operation, ElementType type,
                               uint64_t a, uint64_t b) {
  Wide left = widen(type, a), right = widen(type, b);
  switch (operation) {
  case Operation::Add:
    return a + b;
  case Operation::Subtract:
    return a - b;
  case Operation::Multiply:
    return a * b;
  case Operation::Divide:
    return divide(left, right, 0);
  case Operation::Remainder:
    return right == 0 ? 0 : left % right;
  case Operation::Minimum:
    return std::min(left, right);
  case Operation::Maximum:
    return std::max(left, right);
  case Operation::Abs:
    return left < 0 ? -a : a;
  case Operation::FloorDivide:
    return divide(left, right, -1);
  case Operation::CeilDivide:
    return divide(left, right, 1);
  case Operation::MultiplyHigh:
    return static_cast<unsigned __int128>(left) * right >> getBitWidth(type);
  case Operation::And:
    return a & b;
  case Operation::Or:
    return a | b;
  case Operation::Xor:
    return a ^ b;
  case Operation::ShiftLeft:
    return b < 64 ? a << b : 0;
  case Operation::ShiftRight:
    return left >> std::min<uint64_t>(b, 64);
  default:
    throw std::logic_error("a float operation was applied to integers");
  }
}

static double pickExtreme(double a, double b, bool greatest) {
  if (std::isnan(a) || std::isnan(b))
    return a + b;
  bool isLess = a == b ? std::signbit(a) : a < b;
  return isLess == greatest ? b : a;
}

/// A double has over twice the digits of any narrower float, so rounding one of
/// its sums, products, quotients or roots again does no harm.
static double computeFloat(Operation operation, double a, double b, double c) {
  switch (operation) {
  case Operation::Add:
    return a + b;
  case Operation::Subtract:
    return a - b;
  case Operation::Multiply:
    return a * b;
  case Operation::Divide:
    return a / b;
  case Operation::Remainder:
    return std::fmod(a, b);
  case Operation::Minimum:
    return pickExtreme(a, b, false);
  case Operation::Maximum:
    return pickExtreme(a, b, true);
  case Operation::Abs:
    return std::fabs(a);
  case Operation::Fma:
    return std::fma(a, b, c);
  case Operation::Power:
    return std::pow(a, b);
  case Operation::Floor:
    return std::floor(a);
  case Operation::Ceil:
    return std::ceil(a);
  case Operation::Truncate:
    return std::trunc(a);
  case Operation::RoundEven:
    return std::rint(a);
  case Operation::Sqrt:
    return std::sqrt(a);
  case Operation::Rsqrt:
    return 1 / std::sqrt(a);
  case Operation::Exp:
    return std::exp(a);
  case Operation::Exp2:
    return std::exp2(a);
  case Operation::Log:
    return std::log(a);
  case Operation::Log2:
    return std::log2(a);
  case Operation::Log1p:
    return std::log1p(a);
  case Operation::Sin:
    return std::sin(a);
  case Operation::Cos:
    return std::cos(a);
  case Operation::Tanh:
    return std::tanh(a);
  case Operation::Erf:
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

uint64_t compute(Operation operation, ElementType type, uint64_t a, uint64_t b,
                 uint64_t c) {
  if (!isFloat(type))
    return wrap(type, computeInteger(operation, type, a, b));
  double x = toDouble(type, a), y = toDouble(type, b), z = toDouble(type, c);
  return fromDouble(type,
                    operation == Operation::Fma && type != ElementType::F64
                        ? fuseNarrow(x, y, z)
                        : computeFloat(operation, x, y, z));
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
  return isFloat(type) ? relate(toDouble(type, a), toDouble(type, b))
                       : relate(widen(type, a), widen(type, b));
}

} // namespace tilec
