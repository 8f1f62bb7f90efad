#include "runtime/kernel/Signature.h"

#include <fmt/core.h>

namespace tilec {

int Signature::find(std::string_view parameter) const {
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].name == parameter)
      return static_cast<int>(i);
  return -1;
}

std::string formatConstant(const Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant))
    return *flag ? "True" : "False";
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return std::to_string(*integer);
  if (const auto *real = std::get_if<double>(&constant)) {
    std::string text = fmt::format("{}", *real);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (const auto *text = std::get_if<std::string>(&constant))
    return '"' + *text + '"';
  return std::string(getInfo(std::get<ElementType>(constant)).name);
}

const char *getSpelling(ExtentExpr::Kind kind) {
  constexpr std::array kSpellings{"",   "",  "+",    "-",       "*",
                                  "//", "%", "cdiv", "minimum", "maximum"};
  return kSpellings[static_cast<size_t>(kind)];
}

std::string formatExtent(const ExtentExpr &extent) {
  using Kind = ExtentExpr::Kind;
  if (extent.kind == Kind::Literal)
    return std::to_string(extent.literal);
  if (extent.kind == Kind::Name)
    return extent.name;
  auto isInfix = [](const ExtentExpr &each) {
    return each.kind >= Kind::Add && each.kind <= Kind::Mod;
  };
  auto format = [&](const ExtentExpr &operand) {
    std::string text = formatExtent(operand);
    return isInfix(extent) && isInfix(operand) ? "(" + text + ")" : text;
  };
  return fmt::format(
      fmt::runtime(isInfix(extent) ? "{1} {0} {2}" : "{0}({1}, {2})"),
      getSpelling(extent.kind), format(extent.operands[0]),
      format(extent.operands[1]));
}

} // namespace tilec
