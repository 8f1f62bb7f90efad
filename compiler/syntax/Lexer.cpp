#include "compiler/syntax/Lexer.h"

#include "compiler/syntax/Characters.h"
#include "compiler/syntax/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace tilec::syntax {
namespace {

using Kind = Token::Kind;

/// A line's depth with tabs 8 wide and 1 wide. Lines line up in every editor
/// only if the two measures put them in the same order.
struct Indentation {
  unsigned wide = 0, narrow = 0;
};

class Lexer {
public:
  Lexer(const SourceFile &file, Reporter &reporter)
      : file(file), reporter(reporter), rest(file.getText()) {}

  std::vector<Token> run();

private:
  uint32_t getOffset() const { return file.getText().size() - rest.size(); }
  SourceRange rangeFrom(uint32_t begin) const {
    return {&file, begin, getOffset()};
  }
  void add(Kind kind, uint32_t begin) {
    tokens.push_back({kind, rangeFrom(begin)});
  }
  char32_t peek() const {
    StringRef copy = rest;
    return copy.empty() ? 0 : takeCharacter(copy);
  }
  void skipWhile(bool (*matches)(char32_t)) {
    while (matches(peek()))
      takeCharacter(rest);
  }
  void skipToLineEnd() { rest = rest.substr(rest.find('\n')); }

  void lexLine();
  void indentTo(Indentation depth);
  Kind lexToken();
  Kind lexWord();
  Kind lexNumber();
  Kind lexString(uint32_t begin);
  Kind lexBracket();
  Kind lexStray();
  void abandonBrackets();

  const SourceFile &file;
  Reporter &reporter;
  StringRef rest;
  std::vector<Token> tokens;
  std::vector<Indentation> levels;
  std::vector<SourceRange> brackets;
  /// Where the statement most likely ends, if its brackets never close.
  std::optional<StringRef> likelyEnd;
};

} // namespace

std::vector<Token> Lexer::run() {
  while (!rest.empty() && !reporter.isFull())
    lexLine();
  for (; levels.size() > 1; levels.pop_back())
    add(Kind::Dedent, getOffset());
  add(Kind::End, getOffset());
  return std::move(tokens);
}

/// Whether `line` would follow a statement at `depth`, and not go on with it.
static bool startsStatement(StringRef line, Indentation depth) {
  StringRef text = line.ltrim(" \t");
  return line.size() - text.size() <= depth.narrow && !text.empty() &&
         !StringRef(")]}#\n").contains(text.front());
}

void Lexer::lexLine() {
  Indentation depth;
  while (isBlank(peek())) {
    char32_t blank = takeCharacter(rest);
    if (blank == '\f')
      depth = {};
    else
      depth = {blank == '\t' ? (depth.wide / 8 * 8) + 8 : depth.wide + 1,
               depth.narrow + 1};
  }
  if (peek() == '#' || peek() == '\n') {
    rest = rest.split('\n').second;
    return;
  }
  indentTo(depth);

  while (!rest.empty() && !reporter.isFull()) {
    skipWhile(isBlank);
    if (peek() == '#')
      skipToLineEnd();
    uint32_t begin = getOffset();
    if (peek() == '\n' && brackets.empty())
      break;
    if (rest.consume_front("\n")) {
      if (!likelyEnd && startsStatement(rest, depth))
        likelyEnd = file.getText().substr(begin);
      // No expression holds a definition, so the bracket was left open.
      if (rest.starts_with("def ") || rest.starts_with("@kernel\n"))
        break;
    } else if (peek() == '\\' &&
               rest.drop_front().ltrim(" \t").starts_with("\n")) {
      rest = rest.split('\n').second;
    } else {
      add(lexToken(), begin);
    }
    if (brackets.empty())
      likelyEnd.reset();
  }
  abandonBrackets();
  add(Kind::Newline, getOffset());
  rest.consume_front("\n");
}

void Lexer::abandonBrackets() {
  if (brackets.empty())
    return;
  SourceRange open = brackets.front();
  reporter.error(open, "this '{}' is never closed", open);
  rest = std::exchange(likelyEnd, std::nullopt).value_or(rest);
  while (tokens.back().range.begin >= getOffset())
    tokens.pop_back();
  // The parser stops there, and says no more.
  find_if(reverse(tokens), [&](const Token &token) {
    return token.range == open;
  })->kind = Kind::Invalid;
  brackets.clear();
}

void Lexer::indentTo(Indentation depth) {
  // The first line sets the margin, so text may be indented as a whole.
  if (levels.empty())
    levels.push_back(depth);
  SourceRange place{&file, getOffset(), getOffset() + 1};
  bool dedents = false;
  while (levels.size() > 1 && depth.wide <= levels[levels.size() - 2].wide) {
    levels.pop_back();
    add(Kind::Dedent, getOffset());
    dedents = true;
  }
  Indentation level = levels.back();
  if (depth.wide < level.wide || (dedents && depth.wide > level.wide)) {
    reporter.error(place, "this line's indentation matches no block around it; "
                          "line it up with the block that it belongs to");
  } else if ((depth.wide <=> level.wide) != (depth.narrow <=> level.narrow)) {
    reporter.error(place, "this line's depth depends on the width of a tab; "
                          "indent with only spaces or only tabs");
  } else if (depth.wide > level.wide) {
    levels.push_back(depth);
    add(Kind::Indent, getOffset());
  }
}

Kind Lexer::lexToken() {
  char first = rest.front();
  // The text ends in a newline, so a second byte exists.
  if (isDigit(first) || (first == '.' && isDigit(rest[1])))
    return lexNumber();
  if (isNameCharacter(peek()))
    return lexWord();
  if (first == '"' || first == '\'')
    return lexString(getOffset());
  if (StringRef("()[]{}").contains(first))
    return lexBracket();
  static constexpr auto kLongOperators = std::to_array<StringRef>(
      {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>",
       "<=",  ">=",  "==",  "!=",  "+=",  "-=", "*=", "/=", "%=",
       "&=",  "|=",  "^=",  "@=",  "->",  ":=", "&&", "||"});
  for (StringRef spelling : kLongOperators)
    if (spelling.front() == first && rest.consume_front(spelling))
      return Kind::Fixed;
  if (!StringRef("+-*/%&|^~@<>=.,:;!").contains(first))
    return lexStray();
  rest = rest.drop_front();
  return Kind::Fixed;
}

Kind Lexer::lexWord() {
  static const StringSet<> kKeywords{
      "False",  "None",   "True",    "and",      "as",       "assert", "async",
      "await",  "break",  "class",   "continue", "def",      "del",    "elif",
      "else",   "except", "finally", "for",      "from",     "global", "if",
      "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
      "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
  uint32_t begin = getOffset();
  skipWhile(isNameCharacter);
  StringRef word = rangeFrom(begin).getText();
  if ((peek() == '"' || peek() == '\'') && word.size() <= 2 &&
      word.find_first_not_of("rRuUbBfF") == StringRef::npos)
    return lexString(begin);
  if (word.size() > limits::kNameBytes) {
    reporter.error(rangeFrom(begin),
                   "a name may have {} bytes; shorten this one",
                   limits::kNameBytes);
    return Kind::Invalid;
  }
  return kKeywords.contains(word) ? Kind::Fixed : Kind::Name;
}

Kind Lexer::lexNumber() {
  // Takes all that sticks to the digits; the parser judges it.
  bool isDecimal = !rest.starts_with_insensitive("0x");
  bool hasPoint = false;
  char previous = 0;
  rest = rest.drop_while([&](char next) {
    bool belongs =
        isAlnum(next) || next == '_' ||
        (isDecimal && next == '.' && !std::exchange(hasPoint, true)) ||
        (isDecimal && (next == '+' || next == '-') && toLower(previous) == 'e');
    previous = next;
    return belongs;
  });
  return Kind::Number;
}

Kind Lexer::lexString(uint32_t begin) {
  bool isLong = rest.starts_with(R"(""")") || rest.starts_with("'''");
  StringRef quote = rest.take_front(isLong ? 3 : 1);
  rest = rest.drop_front(quote.size());
  SourceRange opening = rangeFrom(begin);
  while (!rest.consume_front(quote)) {
    if (rest.empty() || (!isLong && peek() == '\n')) {
      reporter.error(opening, "this string never ends; close it with {}",
                     quote);
      brackets.clear();
      return Kind::Invalid;
    }
    rest.consume_front("\\");
    // A long string is nearly always a comment.
    if (!isLong && peek() == kReplacementCharacter)
      lexStray();
    else
      takeCharacter(rest);
  }
  return Kind::String;
}

Kind Lexer::lexBracket() {
  uint32_t begin = getOffset();
  size_t closes = StringRef(")]}").find(rest.front());
  rest = rest.drop_front();
  SourceRange bracket = rangeFrom(begin);
  if (closes == StringRef::npos) {
    brackets.push_back(bracket);
    return Kind::Fixed;
  }
  if (brackets.empty()) {
    reporter.error(bracket, "this '{}' closes nothing; remove it", bracket)
        .replace(bracket, "");
    return Kind::Invalid;
  }
  SourceRange open = brackets.back();
  brackets.pop_back();
  size_t opens = StringRef("([{").find(open.getText());
  if (opens == closes)
    return Kind::Fixed;
  reporter
      .error(bracket, "expected '{}', not '{}'", StringRef(")]}")[opens],
             bracket)
      .note(open, "it must close this '{}'", open)
      .replace(bracket, StringRef(")]}").substr(opens, 1));
  return Kind::Invalid;
}

Kind Lexer::lexStray() {
  uint32_t begin = getOffset();
  char32_t character = takeCharacter(rest);
  SourceRange place = rangeFrom(begin);
  std::string code = "U+" + utohexstr(character, /*LowerCase=*/false,
                                      character > 0xFFFF ? 0 : 4);
  const Lookalike *lookalike = findLookalike(character);
  if (character == kReplacementCharacter)
    reporter.error(place, "this is not valid text; save the file as UTF-8");
  else if (lookalike && lookalike->ascii.empty())
    reporter
        .error(place, "here stands {} ({}), which cannot be seen; delete it",
               lookalike->name, code)
        .replace(place, "");
  else if (lookalike)
    reporter
        .error(place, "'{}' is {} ({}); write {} instead", place,
               lookalike->name, code, lookalike->ascii)
        .replace(place, lookalike->ascii);
  else
    reporter.error(place, "the character {} has no meaning here; remove it",
                   character < 0x80 && isPrint(place.getText().front())
                       ? formatv("'{}'", place).str()
                       : code);
  return Kind::Invalid;
}

std::vector<Token> tokenize(const SourceFile &file, Reporter &reporter) {
  return Lexer(file, reporter).run();
}

} // namespace tilec::syntax
