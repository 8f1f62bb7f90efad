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

std::string formatExtent(const ExtentExpr &extent) {
  using Kind = ExtentExpr::Kind;
  auto infix = [&](std::string_view symbol) {
    auto nest = [](const ExtentExpr &operand) {
      bool isInfix = operand.kind >= Kind::Add && operand.kind <= Kind::Mod;
      return isInfix ? "(" + formatExtent(operand) + ")"
                     : formatExtent(operand);
    };
    return fmt::format("{} {} {}", nest(extent.operands[0]), symbol,
                       nest(extent.operands[1]));
  };
  auto call = [&](std::string_view function) {
    return fmt::format("{}({}, {})", function, formatExtent(extent.operands[0]),
                       formatExtent(extent.operands[1]));
  };
  switch (extent.kind) {
  case Kind::Literal:
    return std::to_string(extent.literal);
  case Kind::Name:
    return extent.name;
  case Kind::Add:
    return infix("+");
  case Kind::Subtract:
    return infix("-");
  case Kind::Multiply:
    return infix("*");
  case Kind::FloorDiv:
    return infix("//");
  case Kind::Mod:
    return infix("%");
  case Kind::CeilDiv:
    return call("cdiv");
  case Kind::Minimum:
    return call("minimum");
  case Kind::Maximum:
    return call("maximum");
  }
  __builtin_unreachable();
}

} // namespace tilec
