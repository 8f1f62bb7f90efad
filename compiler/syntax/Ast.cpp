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

} // namespace tilec::syntax
