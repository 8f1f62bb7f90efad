#include "simulator/amd/Decoder.h"

#include "simulator/Text.h"

#include <algorithm>
#include <cstdlib>
#include <numbers>

namespace tilec::sim::amd {
namespace {

/// Removes `open` and `close` from the ends of `text`, if it has both.
bool unwrap(std::string_view &text, std::string_view open,
            std::string_view close) {
  size_t size = open.size() + close.size();
  if (text.size() <= size || !text.starts_with(open) || !text.ends_with(close))
    return false;
  text = text.substr(open.size(), text.size() - size);
  return true;
}

std::optional<Registers> findNamedRegisters(std::string_view text) {
  if (text == "m0")
    return kM0;
  for (auto [name, pair] :
       {std::pair<std::string_view, Registers>("vcc", kVcc), {"exec", kExec}}) {
    if (!text.starts_with(name))
      continue;
    std::string_view half = text.substr(name.size());
    if (half.empty())
      return pair;
    if (half == "_lo" || half == "_hi")
      return Registers{static_cast<uint16_t>(pair.first + (half == "_hi")), 1};
  }
  return std::nullopt;
}

} // namespace

Decoder::Decoder(const Assembly &assembly, const Entry &entry, const Line &line)
    : chip(assembly.chip), assembly(assembly), entry(entry), line(line),
      name(line.opcode), modifiers(line.modifiers) {
  for (std::string_view suffix : {"_e32", "_e64", "_dpp", "_sdwa"})
    unwrap(name, "", suffix);
  for (size_t start = 0, end = 0; end != name.npos; start = end + 1) {
    end = name.find('_', start);
    words.push_back(name.substr(start, end - start));
  }
  footprint.isVectorAlu = words[0] == "v";
}

void Decoder::fail(std::string_view message) const {
  assembly.listing.fail(line.place, message);
}

void Decoder::refuse() const {
  fail(formatText("the simulator does not know the instruction '{}' with "
                  "these operands",
                  line.opcode));
}

void Decoder::requireChip(Chip only) const {
  if (chip != only)
    fail(formatText("{} has no instruction '{}'", amd::getName(chip),
                    line.opcode));
}

bool Decoder::hasWord(std::string_view word) const {
  return std::ranges::find(words, word) != words.end();
}

Number Decoder::getType(size_t fromEnd) const {
  std::optional<Number> type =
      findNumber(words[words.size() - 1 - fromEnd], chip);
  require(type.has_value());
  return *type;
}

bool Decoder::isFirstGuess() const {
  auto has = [](const Line &each, std::string_view part) {
    return each.opcode.find(part) != part.npos;
  };
  auto isAccess = [&](const Line &each) {
    return words[0] == "ds" ? each.opcode.starts_with("ds_")
                            : has(each, "_load") || has(each, "_store") ||
                                  has(each, "_atomic");
  };
  const Line *first = entry.lines.data(), *end = first + entry.lines.size();
  const Line *swap = std::find_if(&line + 1, end, isAccess);
  return swap != end && (has(*swap, "_cmpswap") || has(*swap, "_cmpst")) &&
         std::ranges::any_of(entry.labels, [&](const auto &label) {
           return first + label.second > &line && first + label.second <= swap;
         });
}

std::string_view Decoder::peek(size_t ahead) const {
  require(ahead < getOperandsLeft());
  return line.operands[next + ahead];
}

std::string_view Decoder::takeText() {
  std::string_view text = peek();
  ++next;
  return text;
}

bool Decoder::takeOff() {
  bool isOff = peek() == "off";
  next += isOff;
  return isOff;
}

int64_t Decoder::takeInteger() {
  std::optional<int64_t> value = parseInteger(takeText());
  require(value.has_value());
  return *value;
}

uint32_t Decoder::takeLabel() {
  std::string_view label = takeText();
  auto found = entry.labels.find(label);
  if (found == entry.labels.end())
    fail(formatText("this kernel has no label '{}'", label));
  return found->second;
}

std::optional<Registers> Decoder::parseRegisters(std::string_view text) const {
  if (std::optional<Registers> named = findNamedRegisters(text))
    return named;
  size_t file = std::string_view("sva").find(text[0]);
  if (file == text.npos || text.find('@') != text.npos)
    return std::nullopt;
  text.remove_prefix(1);
  unwrap(text, "[", "]");
  size_t colon = text.find(':');
  auto first = parseInteger(text.substr(0, colon));
  auto last = colon == text.npos ? first : parseInteger(text.substr(colon + 1));
  require(first && last && *first >= 0 && *first <= *last &&
          *last < (file ? kVectors : kScalars));
  size_t base = file ? kFirstVector + (file - 1) * kVectors : 0;
  return Registers{static_cast<uint16_t>(base + *first),
                   static_cast<uint16_t>(*last - *first + 1)};
}

Registers Decoder::take(unsigned count, bool isVector,
                        std::vector<Registers> &uses) {
  std::optional<Registers> registers = parseRegisters(takeText());
  require(registers && registers->count == count &&
          registers->isVector() == isVector);
  return uses.emplace_back(*registers);
}

/// Such as `table@rel32@lo+4`, which is added to what `s_getpc_b64` gave: 0.
uint32_t Decoder::parseAddress(std::string_view text) const {
  std::string_view symbol = text.substr(0, text.find('@'));
  auto found = assembly.objects.find(symbol);
  if (found == assembly.objects.end())
    fail(formatText(
        "the assembly has no variable '{}', and the simulator makes no calls",
        symbol));
  text.remove_prefix(symbol.size());
  bool isDirect = unwrap(text, "@rel32", "");
  require(isDirect || unwrap(text, "@gotpcrel32", ""));
  bool isLow = unwrap(text, "@lo", "");
  require(isLow || unwrap(text, "@hi", ""));
  unwrap(text, "+", "");
  std::optional<int64_t> addend = parseInteger(text);
  require(addend.has_value());
  // The addends make up for where in the code the two literals stand.
  uint64_t address =
      (isDirect ? found->second.address : found->second.pointer) + *addend;
  return isLow ? address - 4 : (address - 12) >> 32;
}

uint64_t Decoder::parseConstant(std::string_view text,
                                const Number &type) const {
  if (text.find('@') != text.npos)
    return parseAddress(text);
  if (std::optional<int64_t> value = parseInteger(text)) {
    // A literal has 32 bits, which are the upper half of an `f64`.
    bool isUpperHalf = type == kDouble && *value > 64 && *value <= UINT32_MAX;
    return isUpperHalf ? static_cast<uint64_t>(*value) << 32 : *value;
  }
  std::string digits(text);
  char *end = nullptr;
  double value = std::strtod(digits.c_str(), &end);
  require(*end == '\0');
  if (text.starts_with("0.15915494") && type.bits < 64)
    value = std::numbers::inv_pi / 2;
  return (type.bits == 64                     ? kDouble
          : type.isFloat() && type.bits == 16 ? type
                                              : kSingle)
      .encode(value);
}

ModifiedSource Decoder::takeModifiedSource(const Number &type, unsigned count) {
  std::string_view text = takeText();
  ModifiedSource result;
  result.extendsSign = unwrap(text, "sext(", ")");
  bool isNumber = text.find_first_of("0123456789") == 1;
  result.isNegated =
      unwrap(text, "neg(", ")") || (!isNumber && unwrap(text, "-", ""));
  result.isAbsolute = unwrap(text, "|", "|") || unwrap(text, "abs(", ")");
  if (std::optional<Registers> registers = parseRegisters(text)) {
    require(registers->count == count);
    result.source.registers = footprint.reads.emplace_back(*registers);
  } else {
    result.source.constant = parseConstant(text, type);
  }
  return result;
}

Source Decoder::takeSource(const Number &type, unsigned count) {
  ModifiedSource taken = takeModifiedSource(type, count);
  require(!taken.isNegated && !taken.isAbsolute && !taken.extendsSign);
  return taken.source;
}

Source Decoder::takeScalarSource(const Number &type) {
  Source source = takeSource(type);
  require(!source.registers.isVector());
  return source;
}

bool Decoder::take(std::string_view modifier) {
  return std::erase(modifiers, modifier);
}

std::optional<std::string_view> Decoder::takeValue(std::string_view modifier) {
  for (auto each = modifiers.begin(); each != modifiers.end(); ++each)
    if (std::string_view value = *each;
        unwrap(value, modifier, "") &&
        (unwrap(value, ":", "") || unwrap(value, "(", ")"))) {
      modifiers.erase(each);
      return value;
    }
  return std::nullopt;
}

std::optional<int64_t> Decoder::takeNumber(std::string_view modifier) {
  std::optional<std::string_view> text = takeValue(modifier);
  std::optional<int64_t> value = text ? parseInteger(*text) : std::nullopt;
  require(!text || value);
  return value;
}

std::optional<unsigned> Decoder::takeList(std::string_view modifier,
                                          unsigned width) {
  std::optional<std::string_view> text = takeValue(modifier);
  if (!text)
    return std::nullopt;
  require(unwrap(*text, "[", "]"));
  unsigned bits = 0, position = 0;
  for (std::string_view word : splitWords(*text)) {
    std::optional<int64_t> value = parseInteger(word);
    require(value && !(*value >> width) && position < 4);
    bits |= *value << (width * position++);
  }
  return bits;
}

void InstructionTable::add(const std::string &pattern, const Decode &decode) {
  size_t open = pattern.find('{'), close = pattern.find('}');
  if (open == pattern.npos) {
    decoders[pattern] = decode;
    return;
  }
  for (size_t start = open + 1, end = 0; start <= close; start = end + 1) {
    end = pattern.find_first_of(",}", start);
    add(pattern.substr(0, open) + pattern.substr(start, end - start) +
            pattern.substr(close + 1),
        decode);
  }
}

void InstructionTable::addToGfx950(const std::string &pattern,
                                   const Decode &decode) {
  add(pattern, [decode](Decoder &decoder) {
    decoder.requireChip(Chip::Gfx950);
    return decode(decoder);
  });
}

const Decode *InstructionTable::find(std::string_view name) const {
  auto found = decoders.find(std::string(name));
  return found == decoders.end() ? nullptr : &found->second;
}

} // namespace tilec::sim::amd
