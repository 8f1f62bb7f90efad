#include "runtime/Arithmetic.h"

#include "runtime/Numbers.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace tilec {

/// `direction` is -1 to round down, 1 to round up and 0 to truncate.
template <typename T>
static uint64_t divide(T a, T b, int direction) {
  if (b == 0)
    return 0;
  // The lowest integer over -1 would trap.
  if (std::cmp_equal(b, -1))
    return -static_cast<uint64_t>(a);
  int sign = std::cmp_less(a, 0) == std::cmp_less(b, 0) ? 1 : -1;
  return a / b + (a % b != 0 && sign == direction ? sign : 0);
}

/// `T` is `int64_t` or `uint64_t`. The result may have bits above `width`.
template <typename T>
static uint64_t computeInteger(Opcode opcode, int width, T left, T right) {
  auto a = static_cast<uint64_t>(left), b = static_cast<uint64_t>(right);
  switch (opcode) {
  case Opcode::Add:
    return a + b;
  case Opcode::Subtract:
    return a - b;
  case Opcode::Multiply:
    return a * b;
  case Opcode::Divide:
    return divide(left, right, 0);
  case Opcode::Remainder:
    return right == 0 ? 0 : a - divide(left, right, 0) * b;
  case Opcode::Minimum:
    return std::min(left, right);
  case Opcode::Maximum:
    return std::max(left, right);
  case Opcode::Abs:
    return std::cmp_less(left, 0) ? -a : a;
  case Opcode::FloorDivide:
    return divide(left, right, -1);
  case Opcode::CeilDivide:
    return divide(left, right, 1);
  case Opcode::MultiplyHigh:
    return static_cast<unsigned __int128>(left) * right >> width;
  case Opcode::And:
    return a & b;
  case Opcode::Or:
    return a | b;
  case Opcode::Xor:
    return a ^ b;
  case Opcode::ShiftLeft:
    return b < 64 ? a << b : 0;
  case Opcode::ShiftRight:
    return b < 64 ? left >> b : left >> 63 >> 1;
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

/// Kept apart, so that the 64-bit integers of grids and extents pay nothing for
/// it.
[[gnu::noinline]] static uint64_t computeOther(Opcode opcode, ElementType type,
                                               uint64_t a, uint64_t b,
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

uint64_t compute(Opcode opcode, ElementType type, uint64_t a, uint64_t b,
                 uint64_t c) {
  if (type == ElementType::I64)
    return computeInteger(opcode, 64, static_cast<int64_t>(a),
                          static_cast<int64_t>(b));
  return type == ElementType::U64 ? computeInteger(opcode, 64, a, b)
                                  : computeOther(opcode, type, a, b, c);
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
