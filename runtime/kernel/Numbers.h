/// Numbers of every element type, each held as its bits in the low end of a
/// 64-bit word whose other bits are zero.

#ifndef TILEC_RUNTIME_KERNEL_NUMBERS_H
#define TILEC_RUNTIME_KERNEL_NUMBERS_H

#include "runtime/kernel/ElementType.h"

#include <string>

namespace tilec {

constexpr bool isFloat(ElementType type) {
  return getInfo(type).kind == ElementKind::Float;
}

constexpr bool isSigned(ElementType type) {
  return getInfo(type).kind == ElementKind::Signed;
}

/// 1 for `Bool`.
constexpr int getBitWidth(ElementType type) {
  return type == ElementType::Bool ? 1 : 8 * getInfo(type).bytes;
}

/// Drops the bits that `type` has no room for.
constexpr uint64_t wrap(ElementType type, uint64_t bits) {
  return bits & (~uint64_t{0} >> (64 - getBitWidth(type)));
}

/// Reads `bits` as a two's complement number as wide as `type`.
constexpr int64_t extendSign(ElementType type, uint64_t bits) {
  int spare = 64 - getBitWidth(type);
  return static_cast<int64_t>(bits << spare) >> spare;
}

/// Exact, but for 64-bit integers above 2^53.
double toDouble(ElementType type, uint64_t bits);

/// As the language's `.to`: floats round once to nearest even, and 8-bit ones
/// saturate; integers truncate and saturate, with 0 for NaN.
uint64_t fromDouble(ElementType type, double value);

/// Whether a float `type` has `value`, or a neighbour that it rounds to.
bool canHold(ElementType type, double value);

/// As the language's `.to`, between any two types. Integers wrap.
uint64_t convert(ElementType from, ElementType to, uint64_t bits);

/// As the language's `print` shows it.
std::string formatNumber(ElementType type, uint64_t bits);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_NUMBERS_H
