#ifndef TILEC_COMPILER_SYNTAX_LEXER_H
#define TILEC_COMPILER_SYNTAX_LEXER_H

#include "compiler/syntax/Reporter.h"

namespace tilec::syntax {

struct Token {
  enum class Kind : uint8_t {
    Name,
    /// A keyword, an operator or a bracket.
    Fixed,
    Number,
    String,
    Newline,
    Indent,
    Dedent,
    End,
    /// Text that has been reported already.
    Invalid,
  };
  Kind kind;
  SourceRange range;

  bool is(Kind other) const { return kind == other; }
  bool is(llvm::StringRef spelling) const {
    return kind == Kind::Fixed && range.getText() == spelling;
  }
};

/// Splits `file` as Python would. Each logical line ends in a `Newline`, each
/// `Indent` has its `Dedent`, and the last token is an `End`.
std::vector<Token> tokenize(const SourceFile &file, Reporter &reporter);

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_LEXER_H
