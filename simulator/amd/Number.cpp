#include "simulator/amd/Number.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilec::sim::amd {
namespace {

/// A format without infinities is the lower part of one that has another bit of
/// exponent, but for the bias.
struct WiderFormat {
  explicit WiderFormat(const Number &type)
      : format{type.format.exponentBits + 1, type.format.fractionBits},
        shift((1 << (type.format.exponentBits - 1)) -
              (type.kind == Number::Kind::Fnuz)),
        signBit(uint64_t{1} << (type.bits - 1)) {}

  FloatFormat format;
  int shift;
  uint64_t signBit;
};

uint64_t encodeWithoutInfinity(const Number &type, double value,
                               Rounding rounding, bool saturates) {
  WiderFormat wider(type);
  bool isFnuz = type.kind == Number::Kind::Fnuz;
  uint64_t magnitude =
      wider.format.encode(std::ldexp(std::fabs(value), -wider.shift), rounding);
  if (magnitude >= wider.signBit && isFnuz && !saturates)
    return wider.signBit;
  bool hasSign = std::signbit(value) && (magnitude || !isFnuz);
  return std::min(magnitude, wider.signBit - 1) | (hasSign ? wider.signBit : 0);
}

} // namespace

double Number::decode(uint64_t raw) const {
  if (*this == kSingle)
    return std::bit_cast<float>(static_cast<uint32_t>(raw));
  if (kind == Kind::Float)
    return format.decode(raw);
  WiderFormat wider(*this);
  if (kind == Kind::Fnuz && getLowBits(raw, bits) == wider.signBit)
    return std::numeric_limits<double>::quiet_NaN();
  double magnitude =
      std::ldexp(wider.format.decode(raw & (wider.signBit - 1)), wider.shift);
  return raw & wider.signBit ? -magnitude : magnitude;
}

uint64_t Number::encode(double value, Rounding rounding, bool saturates) const {
  saturates = saturates && std::isfinite(value);
  if (kind != Kind::Float)
    return encodeWithoutInfinity(*this, value, rounding, saturates);
  if (std::isnan(value) && format.hasInfinity)
    return format.encode(std::numeric_limits<double>::infinity()) |
           uint64_t{1} << (format.fractionBits - 1);
  if (*this == kSingle && rounding == Rounding::Nearest)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  return format.encode(value, rounding, saturates);
}

double decodeScale(uint8_t exponent) {
  constexpr int kBias = 127;
  return exponent == UINT8_MAX ? NAN : std::ldexp(1, exponent - kBias);
}

std::optional<Number> findNumber(std::string_view name, Chip chip) {
  auto small = chip == Chip::Gfx942 ? Number::Kind::Fnuz : Number::Kind::Float;
  const std::pair<std::string_view, Number> types[] = {
      {"b16", kU16},
      {"b32", kU32},
      {"b64", kU64},
      {"u8", kU8},
      {"u16", kU16},
      {"u24", kU24},
      {"u32", kU32},
      {"u64", kU64},
      {"i8", kI8},
      {"i16", kI16},
      {"i24", kI24},
      {"i32", kI32},
      {"i64", kI64},
      {"f16", kHalf},
      {"bf16", kBfloat},
      {"f32", kSingle},
      {"f64", kDouble},
      {"fp4", kFp4},
      {"fp8", {small, 8, kE4M3}},
      {"bf8", {small, 8, kE5M2}}};
  for (const auto &[spelling, type] : types)
    if (spelling == name)
      return type;
  return std::nullopt;
}

} // namespace tilec::sim::amd
