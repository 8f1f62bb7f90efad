#include "simulator/amd/Lanewise.h"

#include <cmath>
#include <limits>

/// The steps of a correctly rounded division, and of reducing an angle.
///
/// `v_div_scale` moves operands away from the ends of the range, and sets `vcc`
/// if that changes the quotient. `v_div_fmas` makes the last correction and
/// undoes the change, and `v_div_fixup` deals with signs and special values.
namespace tilec::sim::amd {
namespace {

template <typename Float>
struct Division {
  using Limits = std::numeric_limits<Float>;
  static constexpr int kPower = sizeof(Float) == 4 ? 64 : 128;

  /// As stored, with its bias.
  static int getExponent(double value) {
    return std::fabs(value) < Limits::min() ? 0
           : std::isfinite(value) ? std::ilogb(value) + Limits::max_exponent - 1
                                  : 2 * Limits::max_exponent - 1;
  }

  /// The powers of 2 by which the denominator and the numerator are scaled.
  static std::pair<int, int> getScales(double denominator, double numerator) {
    bool isHuge = std::fabs(1 / denominator) < Limits::min();
    if (getExponent(numerator) - getExponent(denominator) >=
        Limits::max_exponent * 3 / 4)
      return {kPower, 0};
    if (!getExponent(denominator))
      return {kPower, kPower};
    if (std::fabs(numerator / denominator) < Limits::min())
      return isHuge ? std::pair(-kPower, 0) : std::pair(0, kPower);
    if (isHuge)
      return {-kPower, -kPower};
    int power = getExponent(numerator) <= Limits::digits ? kPower : 0;
    return {power, power};
  }

  static double scale(double value, double denominator, double numerator) {
    if (denominator == 0 || numerator == 0)
      return NAN;
    auto [below, above] = getScales(denominator, numerator);
    return std::ldexp(value, value == denominator ? below : above);
  }

  static bool changesQuotient(double, double denominator, double numerator) {
    auto [below, above] = getScales(denominator, numerator);
    return below != above;
  }

  static double correct(double a, double b, double quotient,
                        uint64_t isScaled) {
    int power = !isScaled ? 0 : std::fabs(quotient) >= 2 ? kPower : -kPower;
    if (sizeof(Float) == 4)
      return std::ldexp(fuseNarrow(a, b, quotient), power);
    return power ? std::ldexp(std::fmal(a, b, quotient), power)
                 : std::fma(a, b, quotient);
  }

  static void add(InstructionTable &table, const std::string &suffix,
                  Number type) {
    table.add("v_div_scale_" + suffix,
              makeLanewise(type, {type, type, type}, scale, changesQuotient));
    table.add("v_div_fmas_" + suffix,
              makeLanewise(type, {type, type, type, kLaneBit}, correct));
  }
};

double fixUp(double quotient, double denominator, double numerator) {
  double exact = numerator / denominator;
  // The steps before fail only if an operand is special or the result is out of
  // range.
  bool isSpecial =
      !std::isfinite(quotient) || !std::isfinite(exact) || exact == 0;
  return isSpecial ? exact : std::copysign(quotient, exact);
}

/// The 53 bits of 2/pi that `segment` counts to, starting where they begin to
/// matter to `angle`.
double getReductionBits(double angle, uint64_t segment) {
  static constexpr uint64_t kTwoOverPi[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
      0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c,
      0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08,
      0x56033046fc7b6bab};
  constexpr int kDigits = 53, kLargeExponent = 1077, kHugeExponent = 1968;
  int exponent = Division<double>::getExponent(angle);
  size_t first =
      segment % 32 * kDigits + std::max(exponent - kLargeExponent, 0);
  uint64_t bits = 0;
  for (size_t i = first; i < first + kDigits; ++i)
    bits = bits << 1 | (i / 64 < std::size(kTwoOverPi)
                            ? kTwoOverPi[i / 64] >> (63 - i % 64) & 1
                            : 0);
  return std::ldexp(bits, (exponent >= kHugeExponent ? 128 : 0) - kDigits -
                              static_cast<int>(first));
}

} // namespace

void addDivisionInstructions(InstructionTable &table) {
  Division<float>::add(table, "f32", kSingle);
  Division<double>::add(table, "f64", kDouble);
  table.add("v_div_fixup_f{16,32,64}", makeLanewise(fixUp));
  table.add("v_trig_preop_f64",
            makeLanewise(kDouble, {kDouble, kU32}, getReductionBits));
}

} // namespace tilec::sim::amd
