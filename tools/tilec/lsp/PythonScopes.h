/// Python's blocks, and what its names are bound to, as far as tokens tell.
/// Nothing runs and any text will do, since the file may be half typed.

#ifndef TILEC_TOOLS_TILEC_LSP_PYTHONSCOPES_H
#define TILEC_TOOLS_TILEC_LSP_PYTHONSCOPES_H

#include "compiler/syntax/Lexer.h"

#include "llvm/ADT/StringMap.h"

namespace tilec::lsp::python {

using Tokens = llvm::ArrayRef<syntax::Token>;
/// A dotted name, such as `tilec.language.exp`.
using Path = llvm::SmallVector<llvm::StringRef, 4>;

struct Scope;

/// A logical line, and the block that it heads.
struct Line {
  Tokens tokens;
  std::vector<Line> block = {};
  /// The one that it stands in.
  const Scope *scope = nullptr;
  /// Of a `def`: the one that it opens, and its `@tilec.kernel`, if any.
  const Scope *inner = nullptr;
  const Line *kernelMark = nullptr;

  bool startsWith(llvm::StringRef word) const {
    return !tokens.empty() && tokens.front().is(word);
  }
};

struct Binding {
  enum class Kind : uint8_t {
    /// Only running the program would tell.
    Opaque,
    Import,
    /// `NAME = ...`, with no call in it.
    Constant,
    Function,
  };
  Kind kind;
  const Line *line;
  /// Of an import.
  Path path = {};
  /// Of a constant, what follows the `=`.
  Tokens value = {};
};

struct Scope {
  const Scope *parent;
  /// In the order of the text.
  llvm::StringMap<std::vector<Binding>> bindings = {};
  /// It may have any name, as after `from ... import *`.
  bool isOpen = false;
  /// Its names are hidden from the functions in it.
  bool isClass = false;
};

/// The words from `tokens.front()` on that have dots between them.
Path readPath(Tokens tokens);
/// The positions in a `def` line of its parameters' names.
llvm::SmallVector<size_t> findParameters(Tokens header);
/// 1 if `token` opens a bracket, -1 if it closes one, and else 0.
int getNesting(const syntax::Token &token);

class File {
public:
  /// A notebook's cell may use any name of another.
  File(const syntax::SourceFile &source, bool isCell);
  File(const File &) = delete;
  File &operator=(const File &) = delete;

  /// The `def` lines that `@tilec.kernel` marks.
  llvm::ArrayRef<const Line *> getKernels() const { return kernels; }

  struct Found {
    const Binding *binding = nullptr;
    const Scope *scope = nullptr;
    /// It is bound only further down than `moment`.
    bool isLater = false;
  };
  /// What `name` means in `scope`, at the time that Python runs `moment`.
  static Found lookUp(llvm::StringRef name, const Scope *scope,
                      const Line &moment);

private:
  void bindBlock(std::vector<Line> &block, Scope &scope, bool isConditional);
  void forgetChanged();
  void bindDefinition(Line &line, Scope &scope, bool isConditional);

  std::vector<syntax::Token> tokens;
  std::vector<Line> lines;
  std::deque<Scope> scopes;
  std::vector<const Line *> kernels;
};

} // namespace tilec::lsp::python

#endif // TILEC_TOOLS_TILEC_LSP_PYTHONSCOPES_H
