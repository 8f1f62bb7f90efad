#include "runtime/kernel/Arithmetic.h"

#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/c/Numbers.h"

#include <cmath>
#include <stdexcept>

namespace tilec {

static_assert(static_cast<int>(Opcode::FloorDivide) == tcFloorDivide &&
              static_cast<int>(Opcode::ShiftRight) == tcShiftRight &&
              static_cast<int>(Opcode::Abs) == tcAbs);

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
    return tcExtreme(a, b, /*greatest=*/0);
  case Opcode::Maximum:
    return tcExtreme(a, b, /*greatest=*/1);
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

uint64_t compute(Opcode opcode, ElementType type, uint64_t a, uint64_t b,
                 uint64_t c) {
  if (!isFloat(type)) {
    if (opcode > Opcode::ShiftRight)
      throw std::logic_error("a float operation was applied to integers");
    return tcInteger(static_cast<TcOpcode>(opcode), static_cast<TcType>(type),
                     a, b);
  }
  double x = toDouble(type, a), y = toDouble(type, b), z = toDouble(type, c);
  return fromDouble(type, opcode == Opcode::Fma && type != ElementType::F64
                              ? tcFuse(x, y, z)
                              : computeFloat(opcode, x, y, z));
}

Relation compare(ElementType type, uint64_t a, uint64_t b) {
  return static_cast<Relation>(tcCompare(static_cast<TcType>(type), a, b));
}

} // namespace tilec
