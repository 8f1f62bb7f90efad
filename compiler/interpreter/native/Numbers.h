/// How the interpreter holds numbers.
///
/// An element of any type is its bits, zero-extended to a word, so ops that
/// only move elements need not know their type, and keep every NaN's payload.
/// Float arithmetic widens to `double` and rounds the result back. That equals
/// one rounding for +, -, *, / and sqrt, since 53 >= 2 * 24 + 2.

#ifndef TILEC_COMPILER_INTERPRETER_NATIVE_NUMBERS_H
#define TILEC_COMPILER_INTERPRETER_NATIVE_NUMBERS_H

#include <cstddef>
#include <cstdint>

namespace tilec::interpreter {

using Word = uint64_t;

struct NumberType {
  enum Kind : uint8_t {
    Integer,
    F8E4M3,
    F8E5M2,
    F8E4M3FNUZ,
    F8E5M2FNUZ,
    F16,
    BF16,
    F32,
    F64
  };
  Kind kind = Integer;
  unsigned width = 64;

  bool isFloat() const { return kind != Integer; }
  unsigned getBytes() const { return (width + 7) / 8; }
  Word getMask() const { return ~Word{0} >> (64 - width); }
  Word getSignBit() const { return Word{1} << (width - 1); }
  int64_t signExtend(Word bits) const {
    return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
  }
  /// What stands for an unspecified value: NaN, or a large odd integer.
  Word getPoison() const {
    if (kind == F8E4M3FNUZ || kind == F8E5M2FNUZ)
      return getSignBit();
    return isFloat() ? getMask() >> 1 : 0x6b6b6b6b6b6b6b6b & getMask();
  }
};

/// Widens floats, exactly.
void decode(NumberType type, const Word *bits, double *values, size_t count);
double decode(NumberType type, Word bits);

/// Rounds to nearest even. 8-bit floats saturate, but E5M2 keeps infinities.
void encode(NumberType type, const double *values, Word *bits, size_t count);
Word encode(NumberType type, double value);

/// `a + b` rounded to odd: of the two neighbours of an inexact sum, the one
/// whose last bit is set. Rounding that to a narrower type is as good as
/// rounding the exact sum.
double addRoundingToOdd(double a, double b);

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_NATIVE_NUMBERS_H
