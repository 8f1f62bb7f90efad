#ifndef TILEC_RUNTIME_KERNEL_ARITHMETIC_H
#define TILEC_RUNTIME_KERNEL_ARITHMETIC_H

#include "runtime/kernel/ElementType.h"

namespace tilec {

/// What host code can do to numbers. The operands and the result have one type,
/// which tells signed from unsigned from float.
enum class Opcode : uint8_t {
  // On any number.
  Add,
  Subtract,
  Multiply,
  /// Division and remainder truncate. An integer zero divisor gives 0.
  Divide,
  Remainder,
  /// Both propagate NaN, and order -0 below +0.
  Minimum,
  Maximum,
  Abs,
  // On integers. A shift by the width or more shifts everything out.
  FloorDivide,
  CeilDivide,
  MultiplyHigh,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // On floats.
  Fma,
  Power,
  Floor,
  Ceil,
  Truncate,
  RoundEven,
  Sqrt,
  Rsqrt,
  Exp,
  Exp2,
  Log,
  Log2,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Erf,
};

/// How two numbers stand. Each is one bit, so that a comparison is a set.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// Numbers are bits, as in Numbers.h. Spare operands are ignored.
uint64_t compute(Opcode opcode, ElementType type, uint64_t a, uint64_t b = 0,
                 uint64_t c = 0);

Relation compare(ElementType type, uint64_t a, uint64_t b);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_ARITHMETIC_H
