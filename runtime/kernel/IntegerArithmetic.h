/// The integer part of `compute`. It is inline, since the sums of grids and
/// extents are most of a launch plan.

#ifndef TILEC_RUNTIME_KERNEL_INTEGERARITHMETIC_H
#define TILEC_RUNTIME_KERNEL_INTEGERARITHMETIC_H

#include "runtime/kernel/Arithmetic.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace tilec {

/// `direction` is -1 to round down, 1 to round up and 0 to truncate.
template <typename T>
uint64_t divideIntegers(T a, T b, int direction) {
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
[[gnu::always_inline]] inline uint64_t computeInteger(Opcode opcode, int width,
                                                      T left, T right) {
  auto a = static_cast<uint64_t>(left), b = static_cast<uint64_t>(right);
  switch (opcode) {
  case Opcode::Add:
    return a + b;
  case Opcode::Subtract:
    return a - b;
  case Opcode::Multiply:
    return a * b;
  case Opcode::Divide:
    return divideIntegers(left, right, 0);
  case Opcode::Remainder:
    return right == 0 ? 0 : a - divideIntegers(left, right, 0) * b;
  case Opcode::Minimum:
    return std::min(left, right);
  case Opcode::Maximum:
    return std::max(left, right);
  case Opcode::Abs:
    return std::cmp_less(left, 0) ? -a : a;
  case Opcode::FloorDivide:
    return divideIntegers(left, right, -1);
  case Opcode::CeilDivide:
    return divideIntegers(left, right, 1);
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

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_INTEGERARITHMETIC_H
