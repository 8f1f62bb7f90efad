#include "compiler/syntax/Characters.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

using namespace llvm;

namespace tilec::syntax {

char32_t takeCharacter(StringRef &text) {
  const UTF8 *next = text.bytes_begin();
  UTF32 character = *next;
  if (character < 0x80) {
    text = text.drop_front();
    return character;
  }
  if (convertUTF8Sequence(&next, text.bytes_end(), &character,
                          strictConversion) != conversionOK) {
    text = text.drop_front();
    return kReplacementCharacter;
  }
  text = text.drop_front(next - text.bytes_begin());
  return character;
}

void appendCharacter(std::string &text, char32_t character) {
  if (character < 0x80) {
    text += static_cast<char>(character);
    return;
  }
  std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> bytes{};
  char *end = bytes.data();
  if (ConvertCodePointToUTF8(character, end))
    text.append(bytes.data(), end);
  else
    appendCharacter(text, kReplacementCharacter);
}

bool isBlank(char32_t c) {
  return c == ' ' || c == '\t' || c == '\f' || c == 0xA0 ||
         (c >= 0x2000 && c <= 0x200A) || c == 0x202F || c == 0x205F ||
         c == 0x3000;
}

bool isNameCharacter(char32_t c) {
  if (c < 0x80)
    return isAlnum(static_cast<char>(c)) || c == '_';
  // The blocks of punctuation and symbols. Every other script may be used.
  static constexpr std::array<std::pair<char32_t, char32_t>, 13> kSymbols{
      {{0x80, 0xB4},
       {0xB6, 0xBF},
       {0xD7, 0xD7},
       {0xF7, 0xF7},
       {0x2000, 0x208F},
       {0x20A0, 0x20FF},
       {0x2150, 0x2BFF},
       {0x2E00, 0x3004},
       {0x3008, 0x303F},
       {0xFE00, 0xFE6F},
       {0xFEFF, 0xFF65},
       {0xFFE0, 0xFFFF},
       {0x1F000, 0x1FFFF}}};
  return sys::unicode::isPrintable(static_cast<int>(c)) &&
         none_of(kSymbols, [&](auto block) {
           return c >= block.first && c <= block.second;
         });
}

const Lookalike *findLookalike(char32_t character) {
  static constexpr auto kLookalikes = std::to_array<Lookalike>({
      {0x00AB, "an angle quote", "\""},
      {0x00AD, "a soft hyphen", ""},
      {0x00B7, "a middle dot", "*"},
      {0x00BB, "an angle quote", "\""},
      {0x00D7, "a multiplication sign", "*"},
      {0x00F7, "a division sign", "/"},
      {0x200B, "a zero-width space", ""},
      {0x200C, "a zero-width non-joiner", ""},
      {0x200D, "a zero-width joiner", ""},
      {0x200E, "a left-to-right mark", ""},
      {0x200F, "a right-to-left mark", ""},
      {0x2010, "a typographic hyphen", "-"},
      {0x2011, "a non-breaking hyphen", "-"},
      {0x2013, "an en dash", "-"},
      {0x2014, "an em dash", "-"},
      {0x2018, "a curly quote", "'"},
      {0x2019, "a curly quote", "'"},
      {0x201C, "a curly quote", "\""},
      {0x201D, "a curly quote", "\""},
      {0x201E, "a low curly quote", "\""},
      {0x2026, "an ellipsis", "..."},
      {0x2060, "a word joiner", ""},
      {0x2212, "a minus sign", "-"},
      {0x2260, "a not-equal sign", "!="},
      {0x2264, "a less-or-equal sign", "<="},
      {0x2265, "a greater-or-equal sign", ">="},
      {0xFEFF, "a byte-order mark", ""},
      {0xFF08, "a full-width parenthesis", "("},
      {0xFF09, "a full-width parenthesis", ")"},
      {0xFF0C, "a full-width comma", ","},
      {0xFF1A, "a full-width colon", ":"},
  });
  const auto *found = find_if(kLookalikes, [&](const Lookalike &lookalike) {
    return lookalike.character == character;
  });
  return found == kLookalikes.end() ? nullptr : found;
}

} // namespace tilec::syntax
