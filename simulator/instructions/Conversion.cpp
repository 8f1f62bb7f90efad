#include "simulator/instructions/Lanewise.h"

#include <algorithm>
#include <cmath>

namespace tilec::sim {
namespace {

using U = uint64_t;

struct Conversion {
  explicit Conversion(Decoder &decoder)
      : to(decoder.takeType()), from(decoder.takeType()),
        rounding(decoder.takeRounding().value_or(Rounding::Nearest)),
        flushes(decoder.take("ftz")), saturates(decoder.take("sat")),
        staysFinite(decoder.take("satfinite")), isRelu(decoder.take("relu")) {
    if (std::optional<size_t> mode =
            decoder.takeAny({"rni", "rzi", "rmi", "rpi"}))
      integerRounding = static_cast<Rounding>(*mode);
    decoder.require(!to.isPredicate() && !from.isPredicate());
  }

  U convert(U raw) const {
    if (!from.isFloat())
      return convertInteger(from.extend(raw));
    if (flushes && from.format == kF32)
      raw = kF32.flush(raw);
    double value = from.format.decode(raw);
    if (std::isnan(value) && keepsNaN())
      return convertNaN(raw);
    if (integerRounding)
      value = roundToInteger(value, *integerRounding);
    return to.isFloat() ? encodeFloat(value) : encodeInteger(value);
  }

  /// Other conversions between floats give the one canonical NaN.
  bool keepsNaN() const {
    return to.isFloat() && !saturates &&
           (from.format == kF64 || rounding == Rounding::NearestAway ||
            (from.format == kBF16 && to.format == kF32));
  }

  U convertNaN(U raw) const {
    if (to.format == kTF32)
      return raw >> kTF32Shift << kTF32Shift;
    if (from.format == kBF16)
      return raw << 16;
    int bits = to.format.fractionBits;
    return to.format.encode(std::copysign(INFINITY, fromBits<double>(raw))) |
           U{1} << (bits - 1) |
           getLowBits(raw >> (kF64.fractionBits - bits), bits);
  }

  static double roundToInteger(double value, Rounding mode) {
    if (mode == Rounding::Nearest)
      return std::nearbyint(value);
    if (mode == Rounding::Zero)
      return std::trunc(value);
    return mode == Rounding::Down ? std::floor(value) : std::ceil(value);
  }

  U getLargest() const { return getLowBits(~U{0}, to.bits - to.isSigned()); }
  U getSmallest() const { return to.isSigned() ? ~getLargest() : 0; }

  U convertInteger(U value) const {
    bool isNegative = from.isSigned() && static_cast<int64_t>(value) < 0;
    if (to.isFloat()) {
      U bits = to.format.encode(isNegative, isNegative ? -value : value, 0,
                                rounding);
      return saturates ? encodeFloat(to.format.decode(bits)) : bits;
    }
    if (!saturates)
      return to.extend(value);
    if (!isNegative)
      return std::min(value, getLargest());
    return to.isSigned() ? std::max(value, getSmallest()) : 0;
  }

  U encodeInteger(double value) const {
    // NaN gives 0, except where a 64-bit type is involved.
    if (std::isnan(value))
      return to.bits == 64 || from.bits == 64 ? U{1} << (to.bits - 1) : 0;
    if (value >= std::ldexp(1.0, to.bits - to.isSigned()))
      return getLargest();
    if (value <= static_cast<double>(static_cast<int64_t>(getSmallest())))
      return getSmallest();
    return value < 0 ? static_cast<int64_t>(value) : static_cast<U>(value);
  }

  U encodeFloat(double value) const {
    if (saturates)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (isRelu && std::signbit(value) && !std::isnan(value))
      value = 0;
    U bits = to.format.encode(value, rounding, staysFinite);
    if (to.format == kTF32)
      return bits << kTF32Shift;
    return flushes && to.format == kF32 ? kF32.flush(bits) : bits;
  }

  Type to, from;
  Rounding rounding;
  std::optional<Rounding> integerRounding;
  bool flushes, saturates, staysFinite, isRelu;
};

Action decodeExtension(Decoder &decoder, Type type) {
  auto same = [](auto a) { return a; };
  if (type.bits == 8)
    return type.isSigned() ? decodeLoop<int8_t>(decoder, same)
                           : decodeLoop<uint8_t>(decoder, same);
  if (type.bits == 16)
    return type.isSigned() ? decodeLoop<int16_t>(decoder, same)
                           : decodeLoop<uint16_t>(decoder, same);
  if (type.bits == 32)
    return type.isSigned() ? decodeLoop<int32_t>(decoder, same)
                           : decodeLoop<uint32_t>(decoder, same);
  return decodeLoop<U>(decoder, same);
}

Action decodeConversion(Decoder &decoder) {
  Conversion conversion(decoder);
  Type to = conversion.to, from = conversion.from;
  if (!to.isFloat() && !from.isFloat() && !conversion.saturates)
    return decodeExtension(decoder, to.bits <= from.bits ? to : from);
  if (to.count == 1)
    return decodeEachLane(decoder, 1, from,
                          [=](U a, U, U, U) { return conversion.convert(a); });
  // Of two sources, the first gives the high half.
  return decodeEachLane(
      decoder, from.count == 2 ? 1 : 2, from, [=](U a, U b, U, U) {
        U high = from.count == 2 ? a >> from.bits : a;
        U low = from.count == 2 ? a : b;
        return conversion.convert(high) << to.bits | conversion.convert(low);
      });
}

} // namespace

void addConversionInstructions(InstructionTable &table) {
  table["cvt"] = decodeConversion;
}

} // namespace tilec::sim
