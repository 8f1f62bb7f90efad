#include "simulator/instructions/Reduction.h"

#include <cmath>
#include <cstring>

namespace tilec::sim {

Reduction takeReduction(Decoder &decoder) {
  decoder.take("noftz");
  return {static_cast<Reduction::Kind>(decoder.takeOne(
              {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch"})),
          {}};
}

static uint64_t applyToFloats(const Reduction &reduction, uint64_t old,
                              uint64_t value) {
  const FloatFormat &format = reduction.type.format;
  auto flush = [&](uint64_t bits) {
    return reduction.flushes ? format.flush(bits) : bits;
  };
  double a = format.decode(flush(old)), b = format.decode(flush(value));
  if (reduction.kind == Reduction::Kind::Add)
    return flush(format.encode(a + b));
  bool isMax = reduction.kind == Reduction::Kind::Max;
  if (a == b)
    return format.encode(std::signbit(a) == isMax ? b : a);
  return format.encode(isMax ? std::fmax(a, b) : std::fmin(a, b));
}

uint64_t Reduction::apply(uint64_t old, uint64_t value) const {
  if (type.isFloat() && kind != Kind::Exchange) {
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 8 * type.getBytes(); shift += type.bits)
      result |= applyToFloats(*this, old >> shift, value >> shift) << shift;
    return result;
  }
  uint64_t a = type.extend(old), b = type.extend(value);
  bool isLess = type.isSigned()
                    ? static_cast<int64_t>(a) < static_cast<int64_t>(b)
                    : a < b;
  switch (kind) {
  case Kind::Add:
    return a + b;
  case Kind::Min:
    return isLess ? a : b;
  case Kind::Max:
    return isLess ? b : a;
  case Kind::And:
    return a & b;
  case Kind::Or:
    return a | b;
  case Kind::Xor:
    return a ^ b;
  case Kind::Inc:
    return isLess ? a + 1 : 0;
  case Kind::Dec:
    return a == 0 || a > b ? b : a - 1;
  case Kind::Exchange:
    break;
  }
  return b;
}

uint64_t Reduction::update(std::byte *place, uint64_t value) const {
  uint64_t old = 0;
  std::memcpy(&old, place, type.getBytes());
  uint64_t result = apply(old, value);
  std::memcpy(place, &result, type.getBytes());
  return old;
}

} // namespace tilec::sim
