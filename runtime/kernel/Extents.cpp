#include "runtime/kernel/Extents.h"

#include "runtime/kernel/c/Numbers.h"

#include <algorithm>

namespace tilec {

bool mentions(const ExtentExpr &extent, const std::string &name) {
  return extent.name == name ||
         std::ranges::any_of(extent.operands, [&](const ExtentExpr &operand) {
           return mentions(operand, name);
         });
}

bool isPerMember(const Signature &signature, const Parameter &parameter) {
  return parameter.kind == Parameter::Kind::Extent &&
         parameter.name != kLength &&
         std::ranges::all_of(signature.parameters, [&](const Parameter &user) {
           return user.isList ||
                  std::ranges::none_of(user.shape, [&](const auto &extent) {
                    return mentions(extent, parameter.name);
                  });
         });
}

namespace {
struct Integers {
  static std::optional<int64_t> make(int64_t value) { return value; }
  static bool isZero(int64_t value) { return value == 0; }
  static std::optional<int64_t> apply(ExtentExpr::Kind kind, int64_t a,
                                      int64_t b) {
    // In the order of the kinds, from `Add`.
    constexpr std::array kOpcodes{tcAdd,         tcSubtract, tcMultiply,
                                  tcFloorDivide, tcModulo,   tcCeilDivide,
                                  tcMinimum,     tcMaximum};
    size_t index =
        static_cast<size_t>(kind) - static_cast<size_t>(ExtentExpr::Kind::Add);
    return static_cast<int64_t>(tcInteger(kOpcodes[index], tc_i64, a, b));
  }

  const ExtentLookup &lookUp;
};
} // namespace

std::optional<int64_t> evaluateExtent(const ExtentExpr &extent,
                                      const ExtentLookup &lookUp) {
  return evaluateExtentIn(Integers{lookUp}, extent);
}

} // namespace tilec
