#ifndef TILEC_SIMULATOR_AMD_NUMBER_H
#define TILEC_SIMULATOR_AMD_NUMBER_H

#include "simulator/FloatFormat.h"
#include "simulator/Lanes.h"
#include "simulator/amd/Assembly.h"

namespace tilec::sim::amd {

/// How an instruction reads some bits.
struct Number {
  enum class Kind : uint8_t {
    Unsigned,
    Signed,
    Float,
    /// A float with no infinity and no NaN.
    Finite,
    /// gfx942's 8-bit floats. The bias is one more, and -0 is the one NaN.
    Fnuz
  };
  Kind kind = Kind::Unsigned;
  uint8_t bits = 32;
  FloatFormat format{};

  bool operator==(const Number &) const = default;
  bool isFloat() const { return kind >= Kind::Float; }
  unsigned getRegisters() const { return bits > 32 ? 2 : 1; }

  /// Both of these ignore the bits above the type's.
  int64_t extend(uint64_t raw) const {
    return kind == Kind::Signed ? extendSign(raw, bits) : getLowBits(raw, bits);
  }
  double decode(uint64_t raw) const;
  /// `saturates` makes the largest value of a finite one that is too large.
  uint64_t encode(double value, Rounding rounding = Rounding::Nearest,
                  bool saturates = false) const;
};

inline constexpr Number kU8{Number::Kind::Unsigned, 8},
    kU16{Number::Kind::Unsigned, 16}, kU24{Number::Kind::Unsigned, 24},
    kU32{Number::Kind::Unsigned, 32}, kU64{Number::Kind::Unsigned, 64},
    kI8{Number::Kind::Signed, 8}, kI16{Number::Kind::Signed, 16},
    kI24{Number::Kind::Signed, 24}, kI32{Number::Kind::Signed, 32},
    kI64{Number::Kind::Signed, 64}, kHalf{Number::Kind::Float, 16, kF16},
    kBfloat{Number::Kind::Float, 16, kBF16},
    kSingle{Number::Kind::Float, 32, kF32},
    kDouble{Number::Kind::Float, 64, kF64},
    kFp4{Number::Kind::Finite, 4, {2, 1}};

/// The value of a block scale, which is the exponent of an `f32` alone.
double decodeScale(uint8_t exponent);

/// The type that an opcode names, such as `u32`, `b64`, `f16` or `bf8`.
std::optional<Number> findNumber(std::string_view name, Chip chip);

/// The lowest `bits` of `value`, last first.
constexpr uint64_t reverseBits(uint64_t value, unsigned bits) {
  uint64_t reversed = 0;
  for (unsigned i = 0; i < bits; ++i)
    reversed |= (value >> i & 1) << (bits - 1 - i);
  return reversed;
}

/// How many bits stand above the highest 1, or -1 if there is none.
constexpr int64_t findHighestBit(uint64_t value, unsigned bits) {
  return value ? std::countl_zero(value) - (64 - static_cast<int>(bits)) : -1;
}

constexpr int64_t findLowestBit(uint64_t value) {
  return value ? std::countr_zero(value) : -1;
}

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_NUMBER_H
