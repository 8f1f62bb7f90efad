#include "runtime/kernel/Numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilec {
namespace {

/// A float narrower than `f32`. The patterns have no sign bit.
struct NarrowFloat {
  int fractionBits;
  int bias;
  uint64_t largest;
  /// What an infinity becomes, and what a finite value above `largest` does.
  uint64_t infinity, overflow;
};

NarrowFloat getFormat(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    return {3, 7, 0x7e, 0x7e, 0x7e};
  case ElementType::F8E5M2:
    return {2, 15, 0x7b, 0x7c, 0x7b};
  case ElementType::F16:
    return {10, 15, 0x7bff, 0x7c00, 0x7c00};
  default:
    return {7, 127, 0x7f7f, 0x7f80, 0x7f80};
  }
}

uint64_t getSignBit(ElementType type) {
  return uint64_t{1} << (getBitWidth(type) - 1);
}

double getPowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

double decodeNarrow(ElementType type, uint64_t bits) {
  NarrowFloat format = getFormat(type);
  uint64_t magnitude = bits & (getSignBit(type) - 1);
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude <= format.largest) {
    // Subnormals continue the first binade downward.
    uint64_t binade = std::max<uint64_t>(magnitude >> format.fractionBits, 1);
    uint64_t steps = magnitude - ((binade - 1) << format.fractionBits);
    value = static_cast<double>(steps) *
            getPowerOfTwo(static_cast<int>(binade) - format.bias -
                          format.fractionBits);
  } else if (magnitude == format.infinity) {
    value = std::numeric_limits<double>::infinity();
  }
  return bits & getSignBit(type) ? -value : value;
}

uint64_t encodeNarrow(ElementType type, double value) {
  NarrowFloat format = getFormat(type);
  uint64_t sign = std::signbit(value) ? getSignBit(type) : 0;
  if (std::isnan(value))
    return getSignBit(type) - 1;
  if (std::isinf(value))
    return sign | format.infinity;
  value = std::fabs(value);
  int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52) - 1023;
  if (exponent > format.bias + 1)
    return sign | format.overflow;
  exponent = std::max(exponent, 1 - format.bias);
  // A fraction that rounds up to the next binade carries into the exponent.
  auto steps = static_cast<uint64_t>(
      std::rint(value * getPowerOfTwo(format.fractionBits - exponent)));
  uint64_t magnitude =
      steps + (static_cast<uint64_t>(exponent + format.bias - 1)
               << format.fractionBits);
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

uint64_t saturateToInteger(ElementType type, double value) {
  if (std::isnan(value))
    return 0;
  int valueBits = getBitWidth(type) - (isSigned(type) ? 1 : 0);
  uint64_t highest = ~uint64_t{0} >> (64 - valueBits);
  if (value >= getPowerOfTwo(valueBits))
    return highest;
  if (value >= 0)
    return static_cast<uint64_t>(value);
  if (!isSigned(type))
    return 0;
  return wrap(type,
              static_cast<int64_t>(std::max(value, -getPowerOfTwo(valueBits))));
}

/// Keeps a sticky bit for all that a double cannot hold, so that rounding the
/// result to a narrower float is as good as rounding `magnitude` itself.
double roundToOdd(uint64_t magnitude) {
  int lost = std::max(static_cast<int>(std::bit_width(magnitude)) - 53, 0);
  uint64_t kept = magnitude >> lost;
  if (kept << lost != magnitude)
    kept |= 1;
  return static_cast<double>(kept << lost);
}

} // namespace

double toDouble(ElementType type, uint64_t bits) {
  if (type == ElementType::F64)
    return std::bit_cast<double>(bits);
  if (type == ElementType::F32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (isFloat(type))
    return decodeNarrow(type, bits);
  return isSigned(type) ? static_cast<double>(extendSign(type, bits))
                        : static_cast<double>(bits);
}

uint64_t fromDouble(ElementType type, double value) {
  if (type == ElementType::F64)
    return std::bit_cast<uint64_t>(value);
  if (type == ElementType::F32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (isFloat(type))
    return encodeNarrow(type, value);
  return type == ElementType::Bool ? value != 0
                                   : saturateToInteger(type, value);
}

double getOverflowThreshold(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    // Only its largest number is even, and so takes the tie.
    return 0x1.d000000000001p8;
  case ElementType::F8E5M2:
    return 0x1.ep15;
  case ElementType::F16:
    return 0x1.ffep15;
  case ElementType::BF16:
    return 0x1.ffp127;
  case ElementType::F32:
    return 0x1.ffffffp127;
  default:
    return std::numeric_limits<double>::infinity();
  }
}

bool canHold(ElementType type, double value) {
  return std::isinf(value) ? type != ElementType::F8E4M3
                           : !(std::fabs(value) >= getOverflowThreshold(type));
}

uint64_t convert(ElementType from, ElementType to, uint64_t bits) {
  if (from == to)
    return bits;
  if (isFloat(from) || to == ElementType::F64 || to == ElementType::Bool)
    return fromDouble(to, toDouble(from, bits));
  bool negative = isSigned(from) && extendSign(from, bits) < 0;
  if (negative)
    bits = extendSign(from, bits);
  if (!isFloat(to))
    return wrap(to, bits);
  return fromDouble(to, negative ? -roundToOdd(-bits) : roundToOdd(bits));
}

std::string formatNumber(ElementType type, uint64_t bits) {
  if (type == ElementType::Bool)
    return bits ? "True" : "False";
  if (!isFloat(type))
    return isSigned(type) ? std::to_string(extendSign(type, bits))
                          : std::to_string(bits);
  double value = toDouble(type, bits);
  return std::isnan(value) ? "nan" : fmt::format("{:g}", value);
}

} // namespace tilec
