/// Follows a name across imports, and says what it finds there.

#ifndef TILEC_TOOLS_TILEC_LSP_DEFINITIONS_H
#define TILEC_TOOLS_TILEC_LSP_DEFINITIONS_H

#include "compiler/frontend/Glossary.h"
#include "tools/tilec/lsp/Document.h"

namespace tilec::lsp {

struct Definition {
  const File *file = nullptr;
  const syntax::Symbol *symbol = nullptr;

  explicit operator bool() const { return symbol; }
  const syntax::Function *getFunction() const {
    return symbol ? symbol->getFunction() : nullptr;
  }
};

/// Where `symbol` comes from. Unless `passesAliases`, the `g` of
/// `import f as g` is a definition of its own.
Definition follow(const File &file, const syntax::Symbol *symbol,
                  bool passesAliases = true);
Definition findDefinition(const File &file, const syntax::Occurrence &use,
                          bool passesAliases = true);

/// What can be called, as an editor shows it.
struct Callee {
  Callee(const syntax::Function &function);
  Callee(const frontend::Word &word);

  /// Such as `sum(x, *, axis=None)`, or a name alone if it takes no call.
  std::string formatLabel() const;

  std::string name;
  /// Each as it is written, with its annotation and default.
  std::optional<std::vector<std::string>> parameters;
  /// In Markdown.
  std::string summary;
};

/// The name in the text of a parameter, with its `*` if it has one.
StringRef getParameterName(StringRef written);
/// With its annotation and default, on one line.
std::string formatParameter(const syntax::Function::Parameter &parameter);

/// Adds `from std.module import name` to the top of the text.
protocol::TextEdit makeImport(const Cursor &cursor, StringRef module,
                              StringRef name);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_DEFINITIONS_H
