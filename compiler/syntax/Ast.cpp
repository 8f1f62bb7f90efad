#include "compiler/syntax/Ast.h"

namespace tilec::syntax {

llvm::StringRef getSpelling(Operator op) {
  // In the order of `Operator`.
  static constexpr auto kSpellings = std::to_array<llvm::StringRef>(
      {"+",      "-",  "*",      "/",   "//", "%",   "**", "@", "<<", ">>",
       "&",      "|",  "^",      "==",  "!=", "<",   "<=", ">", ">=", "is",
       "is not", "in", "not in", "and", "or", "not", "-",  "+", "~"});
  static_assert(kSpellings.size() == static_cast<size_t>(Operator::Invert) + 1);
  return kSpellings[static_cast<size_t>(op)];
}

llvm::StringRef getDocstring(const Block &block) {
  const auto *first =
      block.empty() ? nullptr : llvm::dyn_cast<EvaluateStmt>(block.front());
  const auto *literal =
      first ? llvm::dyn_cast<LiteralExpr>(first->value) : nullptr;
  const auto *text =
      literal ? std::get_if<std::string>(&literal->value) : nullptr;
  return text ? llvm::StringRef(*text) : "";
}

} // namespace tilec::syntax
