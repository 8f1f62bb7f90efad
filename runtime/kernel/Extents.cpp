#include "runtime/kernel/Extents.h"

#include "runtime/kernel/Arithmetic.h"

#include <algorithm>

namespace tilec {

bool mentions(const ExtentExpr &extent, const std::string &name) {
  return extent.name == name ||
         std::ranges::any_of(extent.operands, [&](const ExtentExpr &operand) {
           return mentions(operand, name);
         });
}

static int64_t combine(ExtentExpr::Kind kind, int64_t a, int64_t b) {
  auto apply = [](Opcode opcode, int64_t x, int64_t y) {
    return static_cast<int64_t>(compute(opcode, ElementType::I64, x, y));
  };
  switch (kind) {
  case ExtentExpr::Kind::Add:
    return apply(Opcode::Add, a, b);
  case ExtentExpr::Kind::Subtract:
    return apply(Opcode::Subtract, a, b);
  case ExtentExpr::Kind::Multiply:
    return apply(Opcode::Multiply, a, b);
  case ExtentExpr::Kind::FloorDiv:
    return apply(Opcode::FloorDivide, a, b);
  case ExtentExpr::Kind::CeilDiv:
    return apply(Opcode::CeilDivide, a, b);
  case ExtentExpr::Kind::Mod: {
    int64_t rest = apply(Opcode::Remainder, a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  case ExtentExpr::Kind::Minimum:
    return std::min(a, b);
  default:
    return std::max(a, b);
  }
}

std::optional<int64_t> evaluateExtent(const ExtentExpr &extent,
                                      const ExtentLookup &lookUp) {
  if (extent.kind == ExtentExpr::Kind::Literal)
    return extent.literal;
  if (extent.kind == ExtentExpr::Kind::Name)
    return lookUp(extent.name);
  std::optional<int64_t> a = evaluateExtent(extent.operands[0], lookUp),
                         b = evaluateExtent(extent.operands[1], lookUp);
  return a && b ? std::optional(combine(extent.kind, *a, *b)) : std::nullopt;
}

} // namespace tilec
