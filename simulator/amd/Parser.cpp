#include "simulator/Text.h"
#include "simulator/amd/Data.h"

#include <charconv>
#include <filesystem>
#include <utility>

namespace tilec::sim::amd {
namespace {

using Words = std::vector<std::string_view>;

std::string_view unquote(std::string_view word) {
  bool isQuoted = word.size() > 1 && (word[0] == '"' || word[0] == '\'');
  return isQuoted ? word.substr(1, word.size() - 2) : word;
}

std::string_view removeComment(std::string_view line) {
  bool isQuoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    isQuoted ^= line[i] == '"';
    if (isQuoted && line[i] == '\\')
      ++i;
    else if (!isQuoted && (line[i] == ';' || line.substr(i, 2) == "//"))
      return line.substr(0, i);
  }
  return line;
}

class Parser {
public:
  explicit Parser(std::string_view text) {
    assembly.listing.text = text;
    assembly.listing.language = "assembly";
  }

  Assembly parse() {
    for (std::string_view rest = assembly.listing.text; !rest.empty();) {
      std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      ++place.ptxLine;
      if (Words words = splitWords(removeComment(line)); !words.empty())
        parseLine(std::move(words));
    }
    return std::move(assembly);
  }

private:
  [[noreturn]] void fail(std::string_view message) const {
    assembly.listing.fail({place.ptxLine, {}, {}}, message);
  }

  uint32_t getNumber(const Words &words, size_t index) const {
    auto number = parseInteger(index < words.size() ? words[index] : "");
    if (!number || *number < 0 || *number > INT32_MAX)
      fail(formatText("'{}' needs a number here", words[0]));
    return *number;
  }

  void parseLine(Words words) {
    if (isInMetadata)
      return parseMetadata(words);
    if (words[0].ends_with(':')) {
      addLabel(unquote(words[0].substr(0, words[0].size() - 1)));
      words.erase(words.begin());
    }
    if (words.empty())
      return;
    if (words[0].starts_with('.'))
      return parseDirective(words);
    if (!function)
      fail("this instruction is in no function");
    function->lines.push_back(parseInstruction(words));
    if (words[0] == "s_setpc_b64")
      shortenBranch(function->lines);
  }

  /// Code has no addresses here. A long branch adds `(LABEL-HERE)` to the
  /// program counter in two halves.
  static void shortenBranch(std::span<Line> lines) {
    if (lines.size() < 3)
      return;
    lines = lines.last(3);
    if (lines[0].operands.size() != 3 ||
        !lines[0].operands[2].starts_with("(."))
      return;
    std::string_view distance = lines[0].operands[2].substr(1);
    lines[2] = {"s_branch",
                {distance.substr(0, distance.find('-'))},
                {},
                lines[2].place};
    for (Line &half : lines.first(2))
      half = {"s_nop", {"0"}, {}, half.place};
  }

  void addLabel(std::string_view name) {
    object = name == nextObject ? &assembly.objects[name] : nullptr;
    if (name == nextFunction) {
      function = &assembly.entries[name];
      place.source = {};
    }
    if (function)
      function->labels[name] = function->lines.size();
  }

  Line parseInstruction(const Words &words) const {
    Line line{words[0], {}, {}, place};
    for (size_t i = 1; i < words.size(); ++i) {
      std::string_view gap(words[i - 1].end(), words[i].begin());
      bool isOperand =
          i == 1
              ? !words[i].starts_with("sc") && words[i].find("cnt(") == gap.npos
              : gap.find(',') != gap.npos && line.modifiers.empty();
      if (words[i] != "&")
        (isOperand ? line.operands : line.modifiers).push_back(words[i]);
    }
    return line;
  }

  void parseDirective(const Words &words) {
    constexpr std::string_view kField = ".amdhsa_";
    std::string_view name = words[0];
    std::string_view first = words.size() > 1 ? unquote(words[1]) : "";
    if (name == ".amdgcn_target")
      parseTarget(first);
    else if (name == ".type" && words.back() == "@function")
      nextFunction = first;
    else if (name == ".type" && words.back() == "@object")
      nextObject = first;
    else if (name == ".size" || name == ".section")
      object = nullptr;
    else if (object && !appendData(words, object->bytes))
      fail("the simulator cannot initialise a variable with this");
    else if (name == ".file" && parseInteger(first))
      parseFile(words);
    else if (name == ".loc")
      place.source = {
          getNumber(words, 1), getNumber(words, 2),
          words.size() > 3 && parseInteger(words[3]) ? getNumber(words, 3) : 0};
    else if (name == ".amdhsa_kernel")
      described = &assembly.entries[first];
    else if (name == ".end_amdhsa_kernel")
      described = nullptr;
    else if (name == ".amdgpu_metadata")
      isInMetadata = true;
    // What depends on a callee is an expression, and calls are refused anyway.
    else if (described && name.starts_with(kField) && parseInteger(first))
      described->descriptor[name.substr(kField.size())] = getNumber(words, 1);
  }

  void parseTarget(std::string_view target) {
    for (Chip chip : {Chip::Gfx942, Chip::Gfx950})
      if (target.find(getName(chip)) != target.npos) {
        assembly.chip = chip;
        return;
      }
    fail("of AMD's chips, the simulator knows only gfx942 and gfx950");
  }

  /// The number is followed by a path, or by a folder and a name.
  void parseFile(const Words &words) {
    std::filesystem::path path;
    for (size_t i = 2; i < words.size() && words[i].starts_with('"'); ++i)
      path /= unquote(words[i]);
    assembly.listing.files[getNumber(words, 1)] = path.string();
  }

  /// The metadata is YAML in a fixed form: a list of kernels, each with a list
  /// of arguments, and keys in the order of the alphabet.
  void parseMetadata(Words words) {
    if (words[0] == ".end_amdgpu_metadata") {
      isInMetadata = false;
      return;
    }
    bool startsItem = words[0] == "-" && words.size() > 1;
    if (startsItem)
      words.erase(words.begin());
    if (startsItem && isInArguments)
      arguments.emplace_back();
    if (words[0] == ".args:")
      isInArguments = true;
    else if (words[0] == ".group_segment_fixed_size:")
      isInArguments = false;
    else if (isInArguments && !arguments.empty())
      parseArgumentKey(words, arguments.back());
    else
      parseKernelKey(words);
  }

  void parseArgumentKey(const Words &words, Argument &argument) const {
    if (words[0] == ".offset:")
      argument.offset = getNumber(words, 1);
    else if (words[0] == ".size:")
      argument.bytes = getNumber(words, 1);
    else if (words[0] == ".value_kind:")
      argument.kind = words.back();
  }

  void parseKernelKey(const Words &words) {
    if (words[0] == ".max_flat_workgroup_size:") {
      maxThreads = getNumber(words, 1);
    } else if (words[0] == ".name:") {
      Entry &entry = assembly.entries[unquote(words.back())];
      entry.arguments = std::exchange(arguments, {});
      entry.maxThreads = maxThreads;
    }
  }

  Assembly assembly;
  Place place;
  std::string_view nextFunction, nextObject;
  /// Whose code, whose descriptor and whose bytes are being read.
  Entry *function = nullptr;
  Entry *described = nullptr;
  Object *object = nullptr;
  bool isInMetadata = false;
  bool isInArguments = false;
  /// Of the kernel whose name is still to come.
  std::vector<Argument> arguments;
  uint32_t maxThreads = 0;
};

} // namespace

Assembly parseAssembly(std::string_view text) { return Parser(text).parse(); }

std::optional<int64_t> parseInteger(std::string_view text) {
  bool isNegative = text.starts_with('-');
  text.remove_prefix(isNegative);
  bool isHexadecimal = text.starts_with("0x");
  text.remove_prefix(isHexadecimal ? 2 : 0);
  uint64_t value = 0;
  const char *begin = text.data(), *end = begin + text.size();
  auto [stop, error] =
      std::from_chars(begin, end, value, isHexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end)
    return std::nullopt;
  return isNegative ? -value : value;
}

std::vector<std::string_view> splitWords(std::string_view text) {
  Words words;
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0, start = 0; i <= text.size(); ++i) {
    char c = i < text.size() ? text[i] : ' ';
    if (isQuoted && c == '\\' && i + 1 < text.size()) {
      ++i;
      continue;
    }
    isQuoted ^= c == '"';
    if (!isQuoted)
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    bool isGap = c == ' ' || c == '\t' || c == '\r' || c == ',';
    if (i < text.size() && (!isGap || depth || isQuoted))
      continue;
    if (i > start)
      words.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return words;
}

} // namespace tilec::sim::amd
