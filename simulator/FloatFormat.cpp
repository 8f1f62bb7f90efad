#include "simulator/FloatFormat.h"

#include "simulator/Lanes.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilec::sim {
namespace {

int getBias(const FloatFormat &format) {
  return (1 << (format.exponentBits - 1)) - 1;
}

uint64_t getSignBit(const FloatFormat &format) {
  return uint64_t{1} << (format.exponentBits + format.fractionBits);
}

/// The smallest magnitude that is not finite.
uint64_t getLimit(const FloatFormat &format) {
  return getSignBit(format) -
         (format.hasInfinity ? uint64_t{1} << format.fractionBits : 1);
}

} // namespace

double FloatFormat::decode(uint64_t bits) const {
  if (*this == kF64)
    return std::bit_cast<double>(bits);
  uint64_t magnitude = bits & (getSignBit(*this) - 1);
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude < getLimit(*this)) {
    // Subnormals have no leading 1 and the exponent of the smallest normal.
    int exponent = std::max(static_cast<int>(magnitude >> fractionBits), 1);
    uint64_t significand =
        magnitude - (static_cast<uint64_t>(exponent - 1) << fractionBits);
    uint64_t scale = exponent - getBias(*this) - fractionBits + getBias(kF64);
    value = static_cast<double>(significand) *
            std::bit_cast<double>(scale << kF64.fractionBits);
  } else if (magnitude == getLimit(*this) && hasInfinity) {
    value = std::numeric_limits<double>::infinity();
  }
  return bits & getSignBit(*this) ? -value : value;
}

uint64_t FloatFormat::encode(double value, Rounding rounding,
                             bool saturates) const {
  if (std::isnan(value))
    return getSignBit(*this) - 1;
  bool isNegative = std::signbit(value);
  if (std::isinf(value))
    return (isNegative ? getSignBit(*this) : 0) | (getLimit(*this) - saturates);
  auto bits = std::bit_cast<uint64_t>(std::fabs(value));
  int exponent = std::max(static_cast<int>(bits >> kF64.fractionBits), 1);
  return encode(
      isNegative,
      bits - (static_cast<uint64_t>(exponent - 1) << kF64.fractionBits),
      exponent - getBias(kF64) - kF64.fractionBits, rounding, saturates);
}

uint64_t FloatFormat::encode(bool isNegative, uint64_t magnitude, int exponent,
                             Rounding rounding, bool saturates) const {
  uint64_t sign = isNegative ? getSignBit(*this) : 0;
  if (!magnitude)
    return sign;
  int smallest = 1 - getBias(*this);
  int leading = std::max(exponent + 63 - std::countl_zero(magnitude), smallest);
  int dropped = leading - fractionBits - exponent;

  // `rest` is what is dropped, as a fraction of 2^64.
  uint64_t kept = 0, rest = 1;
  if (dropped <= 0) {
    kept = magnitude << -dropped;
    rest = 0;
  } else if (dropped <= 64) {
    kept = magnitude >> (dropped - 1) >> 1;
    rest = magnitude << (64 - dropped);
  }
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  bool isOutward = rounding == (isNegative ? Rounding::Down : Rounding::Up);
  bool isNearest =
      rounding == Rounding::Nearest || rounding == Rounding::NearestAway;
  if (isNearest)
    kept += rest > kHalf || (rest == kHalf &&
                             ((kept & 1) || rounding == Rounding::NearestAway));
  else
    kept += rest && isOutward;

  // The leading 1 of `kept` carries into the exponent.
  uint64_t bits =
      (static_cast<uint64_t>(leading - smallest) << fractionBits) + kept;
  if (bits >= getLimit(*this))
    bits = getLimit(*this) - (saturates || !(isNearest || isOutward));
  return sign | bits;
}

uint64_t FloatFormat::flush(uint64_t bits) const {
  bool isSubnormal = !getLowBits(bits >> fractionBits, exponentBits);
  return isSubnormal ? bits & getSignBit(*this) : bits;
}

} // namespace tilec::sim
