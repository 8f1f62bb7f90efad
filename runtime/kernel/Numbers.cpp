#include "runtime/kernel/Numbers.h"

#include "runtime/kernel/c/Numbers.h"

#include <fmt/core.h>

#include <cmath>

namespace tilec {

static constexpr TcType toC(ElementType type) {
  return static_cast<TcType>(type);
}
static_assert(toC(ElementType::U8) == tc_u8 &&
              toC(ElementType::F8E4M3) == tc_f8e4m3 &&
              toC(ElementType::F8E5M2FNUZ) == tc_f8e5m2fnuz);

double toDouble(ElementType type, uint64_t bits) {
  return tcReal(toC(type), bits);
}

uint64_t fromDouble(ElementType type, double value) {
  return tcFromReal(toC(type), value);
}

bool canHold(ElementType type, double value) {
  return tcCanHold(toC(type), value);
}

uint64_t convert(ElementType from, ElementType to, uint64_t bits) {
  return tcConvert(toC(from), toC(to), bits);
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
