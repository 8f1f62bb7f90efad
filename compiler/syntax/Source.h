#ifndef TILEC_COMPILER_SYNTAX_SOURCE_H
#define TILEC_COMPILER_SYNTAX_SOURCE_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace tilec::syntax {

/// Both count from 1, and columns count characters.
struct Position {
  unsigned line, column;
};

/// Where a message says that some text stands.
struct Origin {
  llvm::StringRef file;
  Position position;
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

  /// As `getPosition`, but in the file that the text was gathered from.
  Origin getOrigin(uint32_t offset) const;
  /// The inverse; empty if none of the text is from there.
  std::optional<Position> findPosition(Origin origin) const;

private:
  /// `#line 12 "model.py" 4` says that the next line is the twelfth of that
  /// file, and that it and those after it have lost a margin of 4 columns.
  struct Marker {
    unsigned ownLine, line, margin;
    std::string file;
  };
  void readMarker(unsigned line);

  std::string name, text;
  std::vector<uint32_t> lineStarts;
  /// The offsets of the bytes that do not begin a character.
  std::vector<uint32_t> trailingBytes;
  /// The first stands for the file itself.
  std::vector<Marker> markers;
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
  /// Its end counts, as a cursor after a name is on that name.
  bool contains(uint32_t offset) const {
    return begin <= offset && offset <= end;
  }
  bool contains(SourceRange inner) const {
    return file == inner.file && begin <= inner.begin && inner.end <= end;
  }
  SourceRange getStart() const { return {file, begin, begin}; }
  SourceRange getEnd() const { return {file, end, end}; }
  llvm::StringRef getText() const { return file->getText().slice(begin, end); }
  /// The text on one line and cut short, to quote in a message.
  std::string abbreviate() const;
};

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_SOURCE_H
