#ifndef TILEC_TOOLS_TILEC_LSP_EXCERPT_H
#define TILEC_TOOLS_TILEC_LSP_EXCERPT_H

#include "compiler/syntax/Source.h"

#include "llvm/ADT/Twine.h"

namespace tilec::lsp {

/// A part of a document.
struct Offsets {
  uint32_t begin, end;

  bool contains(uint32_t offset) const {
    return begin <= offset && offset <= end;
  }
};

/// A text in the tile language that is put together from a document's, and the
/// way between their offsets.
class Excerpt {
public:
  /// These three add to the end of the text.
  void copy(syntax::SourceRange range) { substitute(range, range.getText()); }
  void substitute(syntax::SourceRange range, llvm::StringRef replacement);
  void write(const llvm::Twine &more) { text += more.str(); }
  void append(const Excerpt &other);

  llvm::StringRef getText() const { return text; }

  /// What was written, and not copied, maps to where the text beside it does.
  Offsets toDocument(syntax::SourceRange range) const;
  /// Empty if that part of the document was left out.
  std::optional<uint32_t> fromDocument(uint32_t offset) const;

  /// As in `frontend::LoadOptions`.
  std::vector<std::string> opaqueNames;
  /// What a Python kernel writes before a built-in name, such as `tl.`.
  std::string languagePrefix;
  /// Lines of the document that are Python's own, so that their faults in the
  /// tile language mean nothing.
  std::vector<Offsets> foreignLines;

private:
  struct Piece {
    uint32_t begin, end;
    Offsets source;
  };

  std::string text;
  std::vector<Piece> pieces;
};

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_EXCERPT_H
