#include "simulator/Text.h"
#include "simulator/ptx/Syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

namespace tilec::sim {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%';
}

std::optional<Space> parseSpace(std::string_view word) {
  static const std::map<std::string_view, Space> kSpaces{
      {".reg", Space::Register},  {".param", Space::Param},
      {".local", Space::Local},   {".const", Space::Const},
      {".global", Space::Global}, {".shared", Space::Shared}};
  auto found = kSpaces.find(word);
  return found == kSpaces.end() ? std::nullopt : std::optional(found->second);
}

std::optional<uint32_t> parseTypeBytes(std::string_view word) {
  if (word == ".pred")
    return 0;
  if (word.ends_with("16x2"))
    return 4;
  size_t digits = word.find_first_not_of(".bfsu");
  for (uint32_t bytes : {1, 2, 4, 8, 16})
    if (digits != word.npos && word.substr(digits) == std::to_string(8 * bytes))
      return bytes;
  return std::nullopt;
}

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) {
    module.text = text;
    advance();
  }

  Module parse() {
    while (!token.empty())
      parseTopLevel();
    return std::move(module);
  }

private:
  /// Bounds the recursion on braces, so that no input overflows the stack.
  static constexpr int kMaxDepth = 200;
  static constexpr uint64_t kMaxVariableBytes = 1 << 28;

  [[noreturn]] void fail(std::string_view expected) const {
    module.fail(
        {line, {}, {}},
        formatText("expected {} in the PTX, but found {}", expected,
                   token.empty() ? "its end" : formatText("'{}'", token)));
  }

  void skipSpace() {
    while (!rest.empty()) {
      size_t length = 0;
      if (rest.starts_with("//"))
        length = rest.find('\n');
      else if (rest.starts_with("/*"))
        length = std::min(rest.find("*/", 2), rest.size()) + 2;
      else if (static_cast<unsigned char>(rest.front()) <= ' ')
        length = 1;
      else
        return;
      std::string_view skipped = rest.substr(0, length);
      line += std::ranges::count(skipped, '\n');
      rest.remove_prefix(skipped.size());
    }
  }

  /// An opcode is one token with all its modifiers; a directive ends at a dot.
  size_t measureToken() const {
    char first = rest.front();
    size_t length = 1;
    if (first == '"') {
      while (length < rest.size() && rest[length] != '"')
        length += rest[length] == '\\' ? 2 : 1;
      return length + 1;
    }
    if (first != '.' && !isWordCharacter(first))
      return 1;
    while (length < rest.size()) {
      if (isWordCharacter(rest[length]) ||
          (rest[length] == '.' && first != '.'))
        ++length;
      else if (rest.substr(length).starts_with("::"))
        length += 2;
      else
        break;
    }
    return length;
  }

  std::string_view advance() {
    skipSpace();
    std::string_view next = rest.substr(0, rest.empty() ? 0 : measureToken());
    rest.remove_prefix(next.size());
    return std::exchange(token, next);
  }

  bool accept(std::string_view text) {
    if (token != text)
      return false;
    advance();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text))
      fail(formatText("'{}'", text));
  }

  void skipLine() {
    for (uint32_t start = line; line == start && !token.empty();)
      advance();
  }

  void skipPast(std::string_view end) {
    while (token != end && !token.empty())
      advance();
    expect(end);
  }

  bool atNumber() const { return !token.empty() && isDigit(token.front()); }

  std::string_view parseName() {
    if (token.empty() || !isWordCharacter(token.front()) || atNumber())
      fail("a name");
    return advance();
  }

  Operand parseNumber() {
    bool isNegative = accept("-");
    if (!atNumber())
      fail("a number");
    std::string_view digits = token;
    const char *begin = digits.data();
    const char *end = begin + digits.size() - digits.ends_with('U');
    char prefix = digits.size() > 2 && digits[0] == '0'
                      ? static_cast<char>(digits[1] | ' ')
                      : '\0';
    Operand number;
    std::from_chars_result result{};
    if (digits.find('.') != digits.npos) {
      double value = 0;
      result = std::from_chars(begin, end, value);
      number.value = std::bit_cast<uint64_t>(value);
      prefix = 'd';
    } else if (prefix == 'x' || prefix == 'f' || prefix == 'd' ||
               prefix == 'b') {
      result =
          std::from_chars(begin + 2, end, number.value, prefix == 'b' ? 2 : 16);
    } else {
      result =
          std::from_chars(begin, end, number.value, digits[0] == '0' ? 8 : 10);
    }
    if (result.ec != std::errc() || result.ptr != end)
      fail("a number");
    advance();
    if (prefix == 'd')
      number.kind = Operand::Kind::Double;
    if (isNegative && (prefix == 'd' || prefix == 'f'))
      number.value ^= uint64_t{1} << (prefix == 'd' ? 63 : 31);
    else if (isNegative)
      number.value = -number.value;
    return number;
  }

  uint32_t parseCount() {
    Operand number = parseNumber();
    if (number.value > kMaxVariableBytes)
      fail("a smaller number before this");
    return number.value;
  }

  uint64_t parseOffset() {
    uint64_t offset = 0;
    while (accept("+") || token == "-")
      offset += parseNumber().value;
    return offset;
  }

  std::vector<Operand> parseOperands(std::string_view end) {
    if (++depth > kMaxDepth)
      fail("fewer nested brackets");
    std::vector<Operand> operands;
    if (token != end) {
      do
        operands.push_back(parseOperand());
      while (accept(","));
    }
    expect(end);
    --depth;
    return operands;
  }

  Operand parseNamedOperand() {
    Operand operand;
    operand.kind = Operand::Kind::Name;
    operand.isNegated = accept("!");
    operand.name = parseName();
    if (operand.name == "generic" && accept("(")) {
      operand.isGeneric = true;
      operand.name = parseName();
      expect(")");
    }
    operand.value = parseOffset();
    return operand;
  }

  Operand parseOperand() {
    Operand operand;
    operand.kind = Operand::Kind::List;
    if (accept("{")) {
      operand.items = parseOperands("}");
    } else if (accept("(")) {
      operand.items = parseOperands(")");
    } else if (accept("[")) {
      operand.kind = Operand::Kind::Address;
      operand.items = parseOperands("]");
      if (operand.items.empty())
        fail("an address before this");
      if (operand.items[0].kind == Operand::Kind::Name)
        operand.value = std::exchange(operand.items[0].value, 0);
    } else if (atNumber() || token == "-") {
      operand = parseNumber();
      operand.value += parseOffset();
    } else {
      Operand first = parseNamedOperand();
      if (!accept("|"))
        return first;
      operand.items = {first, parseNamedOperand()};
    }
    return operand;
  }

  /// All of a declaration that comes before the name.
  Variable parseVariableType() {
    Variable variable;
    std::optional<Space> space = parseSpace(token);
    if (!space)
      fail("a declaration");
    advance();
    variable.space = *space;
    std::optional<uint32_t> bytes;
    while (token.starts_with('.')) {
      if (accept(".ptr")) {
        // What follows describes the memory pointed at, not the parameter.
        if (parseSpace(token))
          advance();
        if (accept(".align"))
          parseCount();
      } else if (accept(".align")) {
        variable.alignment = parseCount();
      } else {
        bytes = parseTypeBytes(token);
        if (!bytes)
          fail("a scalar type");
        advance();
      }
    }
    if (!bytes)
      fail("a type");
    variable.bytes = variable.elementBytes = *bytes;
    variable.alignment = std::max({variable.alignment, *bytes, 1U});
    return variable;
  }

  Variable parseDeclarator(Variable variable) {
    variable.name = parseName();
    if (accept("<")) {
      variable.registers = parseCount();
      expect(">");
    }
    while (accept("[")) {
      variable.bytes *= token == "]" ? 0 : parseCount();
      if (variable.bytes > kMaxVariableBytes)
        fail("a smaller array");
      expect("]");
    }
    if (accept("=")) {
      variable.initializer =
          accept("{") ? parseOperands("}") : std::vector{parseOperand()};
      variable.bytes = std::max<uint64_t>(
          variable.bytes, variable.initializer.size() * variable.elementBytes);
    }
    return variable;
  }

  void parseVariables(std::vector<Variable> &variables, bool isExternal) {
    Variable type = parseVariableType();
    type.isExternal = isExternal;
    do
      variables.push_back(parseDeclarator(type));
    while (accept(","));
    expect(";");
  }

  std::vector<Variable> parseParameters() {
    std::vector<Variable> parameters;
    if (!accept("(") || accept(")"))
      return parameters;
    do
      parameters.push_back(parseDeclarator(parseVariableType()));
    while (accept(","));
    expect(")");
    return parameters;
  }

  SourcePlace parseSourcePlace() {
    return {parseCount(), parseCount(), parseCount()};
  }

  void parseLoc() {
    Place next{0, parseSourcePlace(), {}};
    while (accept(",")) {
      if (accept("inlined_at")) {
        next.inlinedAt = parseSourcePlace();
      } else {
        expect("function_name");
        parseNamedOperand();
      }
    }
    // Line 0 marks code merged from several lines: the last one is nearest.
    if (next.source.line)
      place = next;
  }

  void parseLabelOrStatement(Block &block) {
    Statement statement;
    statement.place = place;
    statement.place.ptxLine = line;
    if (accept("@"))
      statement.guard = parseNamedOperand();
    statement.opcode = parseName();
    if (!accept(":")) {
      statement.operands = parseOperands(";");
      block.items.push_back(
          {Block::Item::Kind::Statement, block.statements.size()});
      block.statements.push_back(std::move(statement));
    } else if (accept(".branchtargets")) {
      block.branchTargets[statement.opcode] = parseOperands(";");
    } else {
      block.items.push_back({Block::Item::Kind::Label, block.labels.size()});
      block.labels.push_back(statement.opcode);
    }
  }

  Block parseBlock() {
    if (++depth > kMaxDepth)
      fail("fewer nested blocks");
    expect("{");
    Block block;
    while (!accept("}")) {
      if (token == "{") {
        block.items.push_back({Block::Item::Kind::Block, block.blocks.size()});
        block.blocks.push_back(parseBlock());
      } else if (accept(".loc")) {
        parseLoc();
      } else if (accept(".pragma")) {
        skipPast(";");
      } else if (token.starts_with('.')) {
        parseVariables(block.variables, false);
      } else {
        parseLabelOrStatement(block);
      }
    }
    --depth;
    return block;
  }

  void parseFunction() {
    Function function;
    function.isEntry = advance() == ".entry";
    function.results = parseParameters();
    std::string_view name = parseName();
    function.parameters = parseParameters();
    while (token.starts_with('.')) {
      if (accept(".pragma")) {
        skipPast(";");
        continue;
      }
      uint32_t &product = function.directives[advance()] = 1;
      while (atNumber()) {
        product *= parseCount();
        accept(",");
      }
    }
    if (accept(";"))
      return;
    place = {};
    function.body = parseBlock();
    module.functions[name] = std::move(function);
  }

  std::string parseString() {
    if (token.size() < 2 || token.front() != '"')
      fail("a string");
    std::string_view quoted = advance();
    std::string text;
    for (size_t i = 1; i + 1 < quoted.size(); ++i) {
      char c = quoted[i];
      i += c == '\\';
      if (c == '\\' && isDigit(quoted[i]) && i + 3 < quoted.size()) {
        uint8_t octal = 0;
        std::from_chars(&quoted[i], &quoted[i + 3], octal, 8);
        c = static_cast<char>(octal);
        i += 2;
      } else {
        c = quoted[i];
      }
      text += c;
    }
    return text;
  }

  void parseFile() {
    std::string &path = module.files[parseCount()];
    path = parseString();
    if (token.starts_with('"'))
      path += "/" + parseString();
    while (accept(","))
      parseNumber();
  }

  void parseTopLevel() {
    if (token == ".version" || token == ".target" || token == ".address_size")
      return skipLine();
    if (accept(".file"))
      return parseFile();
    if (accept(".section"))
      return skipPast("}");
    if (accept(".pragma"))
      return skipPast(";");
    bool isExternal = accept(".extern");
    if (token == ".visible" || token == ".weak" || token == ".common")
      advance();
    if (token == ".entry" || token == ".func")
      return parseFunction();
    parseVariables(module.variables, isExternal);
  }

  Module module;
  std::string_view rest;
  /// Empty at the end of the text.
  std::string_view token;
  uint32_t line = 1;
  int depth = 0;
  Place place;
};

} // namespace

Module parseModule(std::string_view text) { return Parser(text).parse(); }

} // namespace tilec::sim
