#include "compiler/syntax/Source.h"

#include "compiler/syntax/Characters.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace tilec::syntax {

/// Runs one of LLVM's converters, and goes on past each unit that it refuses.
template <typename Unit, auto Convert>
static std::string convertToUtf8(StringRef bytes, endianness order) {
  std::vector<Unit> units;
  for (; bytes.size() >= sizeof(Unit); bytes = bytes.drop_front(sizeof(Unit)))
    units.push_back(support::endian::read<Unit>(bytes.data(), order));
  if (!bytes.empty())
    units.push_back(kReplacementCharacter);

  std::vector<UTF8> text(UNI_MAX_UTF8_BYTES_PER_CODE_POINT * units.size());
  UTF8 *out = text.data(), *limit = out + text.size();
  for (const Unit *next = units.data(), *end = next + units.size();
       next != end;) {
    Convert(&next, end, &out, limit, strictConversion);
    if (next != end)
      units[next - units.data()] = kReplacementCharacter;
  }
  return {text.data(), out};
}

/// A source begins with a byte-order mark or an ASCII character, so its first
/// bytes give its encoding.
static std::string decode(StringRef bytes) {
  using namespace std::string_view_literals;
  constexpr auto fromUtf16 = convertToUtf8<UTF16, ConvertUTF16toUTF8>,
                 fromUtf32 = convertToUtf8<UTF32, ConvertUTF32toUTF8>;
  if (bytes.size() >= 4 && bytes.substr(2, 2) == StringRef("\0\0"sv) &&
      bytes[0] != 0)
    return fromUtf32(bytes, endianness::little);
  if (bytes.starts_with("\0\0"sv))
    return fromUtf32(bytes, endianness::big);
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == 0))
    return fromUtf16(bytes, endianness::little);
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\0"sv))
    return fromUtf16(bytes, endianness::big);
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
  markers.push_back({1, 1, 0, this->name});
  for (unsigned line = 1; line < lineStarts.size(); ++line)
    readMarker(line);
}

void SourceFile::readMarker(unsigned line) {
  StringRef rest = getLine(line);
  Marker marker{line + 1, 0, 0, {}};
  if (!rest.consume_front("#line ") || rest.consumeInteger(10, marker.line) ||
      !rest.consume_front(" \""))
    return;
  auto [file, margin] = rest.rsplit("\" ");
  if (margin.getAsInteger(10, marker.margin))
    return;
  marker.file = file;
  markers.push_back(std::move(marker));
}

Origin SourceFile::getOrigin(uint32_t offset) const {
  auto [line, column] = getPosition(offset);
  const Marker &marker =
      std::ranges::upper_bound(markers, line, {}, &Marker::ownLine)[-1];
  return {marker.file,
          {line - marker.ownLine + marker.line, column + marker.margin}};
}

std::optional<Position> SourceFile::findPosition(Origin origin) const {
  auto [line, column] = origin.position;
  unsigned end = lineStarts.size() + 1;
  for (const Marker &marker : reverse(markers)) {
    // The line before `end` is the next marker.
    if (marker.file == origin.file && line >= marker.line &&
        line - marker.line + 1 < end - marker.ownLine)
      return Position{line - marker.line + marker.ownLine,
                      column - std::min(column, marker.margin)};
    end = marker.ownLine;
  }
  return std::nullopt;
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
