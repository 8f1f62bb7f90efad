#include "compiler/syntax/Source.h"

#include "compiler/syntax/Characters.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

namespace tilec::syntax {

/// Converts UTF-16 or UTF-32, whose units have `width` bytes, to UTF-8.
static std::string decodeWide(StringRef bytes, size_t width, bool bigEndian) {
  auto readUnit = [&](size_t at) {
    char32_t unit = 0;
    for (size_t i = 0; i < width; ++i)
      unit =
          unit << 8 | bytes.bytes_begin()[at + (bigEndian ? i : width - 1 - i)];
    return unit;
  };
  std::string text;
  for (size_t at = 0; at + width <= bytes.size(); at += width) {
    char32_t unit = readUnit(at);
    if (width == 2 && unit >> 10 == 0x36 && at + 4 <= bytes.size() &&
        readUnit(at + 2) >> 10 == 0x37) {
      at += 2;
      unit = 0x10000 + ((unit & 0x3FF) << 10 | (readUnit(at) & 0x3FF));
    }
    appendCharacter(text, unit);
  }
  if (bytes.size() % width != 0)
    appendCharacter(text, kReplacementCharacter);
  return text;
}

/// A source begins with a byte-order mark or an ASCII character, so its first
/// bytes give its encoding.
static std::string decode(StringRef bytes) {
  using namespace std::string_view_literals;
  if (bytes.size() >= 4 && bytes.substr(2, 2) == StringRef("\0\0"sv) &&
      bytes[0] != 0)
    return decodeWide(bytes, 4, /*bigEndian=*/false);
  if (bytes.starts_with("\0\0"sv))
    return decodeWide(bytes, 4, /*bigEndian=*/true);
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == 0))
    return decodeWide(bytes, 2, /*bigEndian=*/false);
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\0"sv))
    return decodeWide(bytes, 2, /*bigEndian=*/true);
  return bytes.str();
}

SourceFile::SourceFile(std::string name, StringRef bytes)
    : name(std::move(name)), lineStarts{0} {
  std::string decoded = decode(bytes);
  StringRef rest = decoded;
  rest.consume_front("\xEF\xBB\xBF");
  rest.consume_back("\x1A"); // How DOS ends a file.
  while (!rest.empty()) {
    // Converting a CRLF file once more gives it CR CR LF.
    bool endsLine = rest.consume_front("\r\r\n") ||
                    rest.consume_front("\r\n") || rest.consume_front("\r");
    appendCharacter(text, endsLine ? U'\n' : takeCharacter(rest));
  }
  if (!text.ends_with('\n'))
    text += '\n';
  for (auto [offset, byte] : enumerate(text)) {
    if (byte == '\n')
      lineStarts.push_back(offset + 1);
    else if (isTrailingByte(byte))
      trailingBytes.push_back(offset);
  }
}

Position SourceFile::getPosition(uint32_t offset) const {
  offset = std::min<uint32_t>(offset, text.size() - 1);
  auto line = upper_bound(lineStarts, offset) - lineStarts.begin();
  uint32_t start = lineStarts[line - 1];
  auto trailing =
      lower_bound(trailingBytes, offset) - lower_bound(trailingBytes, start);
  return {static_cast<unsigned>(line),
          static_cast<unsigned>(offset - start - trailing + 1)};
}

StringRef SourceFile::getLine(unsigned line) const {
  if (line == 0 || line >= lineStarts.size())
    return {};
  return getText().slice(lineStarts[line - 1], lineStarts[line] - 1);
}

std::string SourceRange::abbreviate() const {
  constexpr size_t kLongest = 60;
  std::string quoted;
  for (char byte : getText().take_front(kLongest * kLongest)) {
    if (quoted.size() >= kLongest && !isTrailingByte(byte))
      return quoted + "...";
    if (!isSpace(byte))
      quoted += byte;
    else if (!quoted.ends_with(' '))
      quoted += ' ';
  }
  return quoted;
}

} // namespace tilec::syntax
