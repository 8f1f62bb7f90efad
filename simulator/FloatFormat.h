#ifndef TILEC_SIMULATOR_FLOATFORMAT_H
#define TILEC_SIMULATOR_FLOATFORMAT_H

#include <cstdint>

namespace tilec::sim {

enum class Rounding : uint8_t { Nearest, Zero, Down, Up, NearestAway };

struct FloatFormat {
  int exponentBits;
  int fractionBits;
  /// Without one, only the largest magnitude is NaN.
  bool hasInfinity = true;

  bool operator==(const FloatFormat &) const = default;

  /// Ignores the bits above the format's width.
  double decode(uint64_t bits) const;
  /// `saturates` turns what is too large, infinity too, into the largest value.
  uint64_t encode(double value, Rounding rounding = Rounding::Nearest,
                  bool saturates = false) const;
  /// Rounds `magnitude * 2^exponent`.
  uint64_t encode(bool isNegative, uint64_t magnitude, int exponent,
                  Rounding rounding, bool saturates = false) const;
  /// Turns a subnormal into a zero of its sign.
  uint64_t flush(uint64_t bits) const;
};

inline constexpr FloatFormat kE2M1{2, 1, false}, kE4M3{4, 3, false},
    kE5M2{5, 2}, kF16{5, 10}, kBF16{8, 7}, kTF32{8, 10}, kF32{8, 23},
    kF64{11, 52};

/// The bits of an `f32` below those of a `tf32`.
inline constexpr int kTF32Shift = kF32.fractionBits - kTF32.fractionBits;

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_FLOATFORMAT_H
