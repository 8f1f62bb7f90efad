#include "simulator/amd/Data.h"

namespace tilec::sim::amd {

/// LLVM escapes with a letter or with three octal digits.
static void appendText(std::string_view text, std::string &bytes) {
  constexpr std::string_view kLetters = "bfnrt", kCodes = "\b\f\n\r\t";
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      c = text[++i];
      if (size_t letter = kLetters.find(c); letter != kLetters.npos) {
        c = kCodes[letter];
      } else if (c >= '0' && c <= '7' && i + 2 < text.size()) {
        c = (c & 7) << 6 | (text[i + 1] & 7) << 3 | (text[i + 2] & 7);
        i += 2;
      }
    }
    bytes += c;
  }
}

bool appendData(const std::vector<std::string_view> &words,
                std::string &bytes) {
  static const std::map<std::string_view, unsigned> kSizes{
      {".byte", 1}, {".short", 2}, {".long", 4}, {".quad", 8}};
  std::string_view name = words[0], first = words.size() > 1 ? words[1] : "";
  if ((name == ".ascii" || name == ".asciz") && first.size() > 1) {
    appendText(first.substr(1, first.size() - 2), bytes);
    bytes.append(name == ".asciz", '\0');
  } else if (name == ".zero") {
    uint64_t count = parseInteger(first).value_or(-1);
    if (count > INT32_MAX)
      return false;
    bytes.append(
        count, static_cast<char>(
                   parseInteger(words.size() > 2 ? words[2] : "").value_or(0)));
  } else if (auto size = kSizes.find(name); size != kSizes.end()) {
    for (size_t i = 1; i < words.size(); ++i) {
      std::optional<int64_t> value = parseInteger(words[i]);
      if (!value)
        return false;
      bytes.append(reinterpret_cast<const char *>(&*value), size->second);
    }
  }
  return true;
}

} // namespace tilec::sim::amd
