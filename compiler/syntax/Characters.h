/// What the lexer needs to know about Unicode.

#ifndef TILEC_COMPILER_SYNTAX_CHARACTERS_H
#define TILEC_COMPILER_SYNTAX_CHARACTERS_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace tilec::syntax {

/// Stands for bytes that are not valid in their encoding.
inline constexpr char32_t kReplacementCharacter = 0xFFFD;

inline bool isTrailingByte(char byte) { return (byte & 0xC0) == 0x80; }

/// Removes and returns the first character of UTF-8 `text`, which is not empty.
char32_t takeCharacter(llvm::StringRef &text);
void appendCharacter(std::string &text, char32_t character);

/// Spaces of any width, such as those that come with text pasted from the web.
bool isBlank(char32_t character);
bool isNameCharacter(char32_t character);

/// A character that word processors put in the place of an ASCII one.
struct Lookalike {
  char32_t character;
  llvm::StringRef name, ascii;
};
const Lookalike *findLookalike(char32_t character);

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_CHARACTERS_H
