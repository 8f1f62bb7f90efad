#ifndef TILEC_COMPILER_SYNTAX_SOURCE_H
#define TILEC_COMPILER_SYNTAX_SOURCE_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace tilec::syntax {

/// Both count from 1, and columns count characters.
struct Position {
  unsigned line, column;
};

/// The text of one file, as UTF-8 in which every line ends in `\n`.
class SourceFile {
public:
  /// Decodes `bytes` from UTF-8, UTF-16 or UTF-32, with any line ends. What is
  /// not valid becomes U+FFFD, which the lexer allows only in comments.
  SourceFile(std::string name, llvm::StringRef bytes);

  llvm::StringRef getName() const { return name; }
  llvm::StringRef getText() const { return text; }
  Position getPosition(uint32_t offset) const;
  /// The line without its end; empty if there is no such line.
  llvm::StringRef getLine(unsigned line) const;

private:
  std::string name, text;
  std::vector<uint32_t> lineStarts;
  /// The offsets of the bytes that do not begin a character.
  std::vector<uint32_t> trailingBytes;
};

struct SourceRange {
  const SourceFile *file = nullptr;
  uint32_t begin = 0, end = 0;

  explicit operator bool() const { return file != nullptr; }
  bool operator==(const SourceRange &) const = default;
  /// From the start of this range to the end of `last`.
  SourceRange through(SourceRange last) const {
    return {file, begin, last.end};
  }
  llvm::StringRef getText() const { return file->getText().slice(begin, end); }
  /// The text on one line and cut short, to quote in a message.
  std::string abbreviate() const;
};

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_SOURCE_H
