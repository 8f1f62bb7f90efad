#include "compiler/interpreter/native/Numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilec::interpreter {
namespace {

/// A float type narrower than `float`.
template <int ExponentBits, int FractionBits, bool HasInfinity, bool Saturates>
struct SmallFloat {
  static constexpr int kSignShift = ExponentBits + FractionBits;
  static constexpr int kDroppedBits = 52 - FractionBits;
  static constexpr Word kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr Word kNan = (1 << kSignShift) - 1;
  static constexpr Word kInfinity = kNan >> FractionBits << FractionBits;
  static constexpr Word kLargest = (HasInfinity ? kInfinity : kNan) - 1;
  /// What a normal number gains when its fields move to those of a `double`.
  static constexpr Word kRebias = (1023 - kBias) << 52;
  static constexpr double kSmallestNormal =
      std::bit_cast<double>(kRebias + (Word{1} << 52));
  /// The `double` whose last bit is worth the smallest subnormal. Adding it
  /// rounds a small number, and leaves the subnormal's bits in the fraction.
  static constexpr double kSubnormalBase =
      kSmallestNormal * static_cast<double>(Word{1} << kDroppedBits);

  static double decode(Word bits) {
    Word size = bits & kNan;
    auto value = std::bit_cast<double>((size << kDroppedBits) + kRebias);
    if (size >> FractionBits == 0)
      value =
          std::bit_cast<double>(std::bit_cast<Word>(kSubnormalBase) + size) -
          kSubnormalBase;
    if (size > kLargest)
      value = HasInfinity && size == kInfinity
                  ? std::numeric_limits<double>::infinity()
                  : std::numeric_limits<double>::quiet_NaN();
    return std::bit_cast<double>(std::bit_cast<Word>(value) |
                                 (bits >> kSignShift << 63));
  }

  static Word encode(double value) {
    if (std::isnan(value))
      return kNan;
    double size = std::abs(value);
    Word wide = std::bit_cast<Word>(size) - kRebias;
    Word half =
        (Word{1} << (kDroppedBits - 1)) - 1 + (wide >> kDroppedBits & 1);
    Word bits = (wide + half) >> kDroppedBits;
    if (size < kSmallestNormal)
      bits = std::bit_cast<Word>(size + kSubnormalBase) -
             std::bit_cast<Word>(kSubnormalBase);
    bool mayBeInfinite = HasInfinity && (!Saturates || std::isinf(value));
    return std::min(bits, mayBeInfinite ? kInfinity : kLargest) |
           (std::bit_cast<Word>(value) >> 63 << kSignShift);
  }
};

template <typename Float, typename Bits>
struct NativeFloat {
  static double decode(Word bits) {
    return std::bit_cast<Float>(static_cast<Bits>(bits));
  }
  static Word encode(double value) {
    return std::bit_cast<Bits>(static_cast<Float>(value));
  }
};

struct BFloat : SmallFloat<8, 7, true, false> {
  /// Weights are mostly of this type, so widening it is worth a short cut.
  static double decode(Word bits) {
    return NativeFloat<float, uint32_t>::decode(bits << 16);
  }
};

/// An 8-bit float whose bias is one more than usual, and whose only NaN has the
/// bits of a negative zero.
template <int ExponentBits, int FractionBits>
struct FnuzFloat {
  /// One more bit of exponent leaves room for all the sizes of this type.
  using Wider = SmallFloat<ExponentBits + 1, FractionBits, false, true>;
  static constexpr double kScale = 1 << ((1 << (ExponentBits - 1)) - 1);
  static constexpr Word kSign = 0x80, kLargest = 0x7F;

  static double decode(Word bits) {
    if (bits == kSign)
      return std::numeric_limits<double>::quiet_NaN();
    return Wider::decode(bits & kLargest) * (bits & kSign ? -kScale : kScale);
  }

  static Word encode(double value) {
    if (std::isnan(value))
      return kSign;
    Word size = std::min(Wider::encode(std::abs(value) / kScale), kLargest);
    return size && value < 0 ? size | kSign : size;
  }
};

template <typename Visitor>
void visitFormat(NumberType type, Visitor visit) {
  switch (type.kind) {
  case NumberType::F8E4M3:
    return visit(SmallFloat<4, 3, false, true>{});
  case NumberType::F8E5M2:
    return visit(SmallFloat<5, 2, true, true>{});
  case NumberType::F8E4M3FNUZ:
    return visit(FnuzFloat<4, 3>{});
  case NumberType::F8E5M2FNUZ:
    return visit(FnuzFloat<5, 2>{});
  case NumberType::F16:
    return visit(SmallFloat<5, 10, true, false>{});
  case NumberType::BF16:
    return visit(BFloat{});
  case NumberType::F32:
    return visit(NativeFloat<float, uint32_t>{});
  default:
    return visit(NativeFloat<double, uint64_t>{});
  }
}

} // namespace

void decode(NumberType type, const Word *bits, double *values, size_t count) {
  visitFormat(type, [=](auto format) {
    for (size_t i = 0; i < count; ++i)
      values[i] = format.decode(bits[i]);
  });
}

double decode(NumberType type, Word bits) {
  double value = 0;
  decode(type, &bits, &value, 1);
  return value;
}

void encode(NumberType type, const double *values, Word *bits, size_t count) {
  visitFormat(type, [=](auto format) {
    for (size_t i = 0; i < count; ++i)
      bits[i] = format.encode(values[i]);
  });
}

Word encode(NumberType type, double value) {
  Word bits = 0;
  encode(type, &value, &bits, 1);
  return bits;
}

double addRoundingToOdd(double a, double b) {
  // Knuth's two-sum gives the rounding error exactly.
  double sum = a + b, fromB = sum - a;
  double error = (a - (sum - fromB)) + (b - fromB);
  if (error == 0 || !std::isfinite(sum) || (std::bit_cast<Word>(sum) & 1))
    return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

} // namespace tilec::interpreter
