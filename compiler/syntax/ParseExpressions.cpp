#include "compiler/syntax/Characters.h"
#include "compiler/syntax/Limits.h"
#include "compiler/syntax/Parser.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace tilec::syntax {
namespace {

/// Python's levels, loosest first.
enum Precedence : uint8_t {
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign
};

} // namespace

static ArrayRef<Operator> getOperators(unsigned precedence) {
  using enum Operator;
  static const std::array<SmallVector<Operator>, kSign + 1> kLevels{
      {{Or},
       {And},
       {Not},
       {Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, Is, In},
       {BitOr},
       {BitXor},
       {BitAnd},
       {ShiftLeft, ShiftRight},
       {Add, Subtract},
       {Multiply, Divide, FloorDivide, Modulo, MatMul},
       {Negate, Plus, Invert}}};
  return kLevels[precedence];
}

bool Parser::atExpression() const {
  const Token &token = peek();
  if (!token.is(Kind::Fixed))
    return !token.is(Kind::Newline) && !token.is(Kind::End);
  return !is_contained<StringRef>({")", "]", ",", ":", ";", "=", "in"},
                                  token.range.getText());
}

LogicalResult Parser::parseItems(StringRef closer,
                                 function_ref<LogicalResult()> parseItem) {
  while (!accept(closer)) {
    if (failed(parseItem()))
      return failure();
    if (peek().is("for"))
      return reporter.error(peek().range,
                            "the tile language has no comprehensions; "
                            "build a tuple in a 'static_range' loop");
    if (!accept(",") && !peek().is(closer)) {
      complain("',' or '" + closer + "'");
      return failure();
    }
  }
  return success();
}

const Expr *Parser::parseList(const Expr *(Parser::*parseItem)()) {
  const Expr *first = (this->*parseItem)();
  if (!first || !peek().is(","))
    return first;
  std::vector<const Expr *> members{first};
  while (accept(",") && atExpression())
    if (!members.emplace_back((this->*parseItem)()))
      return nullptr;
  auto *tuple = make<TupleExpr>(first->range);
  tuple->members = std::move(members);
  return tuple;
}

const Expr *Parser::parseExpression() {
  Nesting nesting(*this);
  if (failed(nesting.deepen()))
    return nullptr;
  if (peek().is("lambda"))
    return parseLambda();
  SourceRange first = peek().range;
  const Expr *ifTrue = parseChain(kOr);
  if (!ifTrue || !accept("if"))
    return ifTrue;
  const Expr *condition = parseChain(kOr);
  if (!condition || failed(expect("else")))
    return nullptr;
  const Expr *ifFalse = parseExpression();
  if (!ifFalse)
    return nullptr;
  auto *choice = make<ConditionalExpr>(first);
  choice->condition = condition;
  choice->ifTrue = ifTrue;
  choice->ifFalse = ifFalse;
  return choice;
}

const Expr *Parser::parseLambda() {
  auto *lambda = make<LambdaExpr>(take());
  lambda->function.name = lambda->range;
  if (failed(parseParameters(lambda->function, ":")))
    return nullptr;
  if (scope.function)
    scope.function->hasClosure = true;
  SaveAndRestore inner(scope.function, &lambda->function);
  const Expr *value = parseExpression();
  if (!value)
    return nullptr;
  auto *body = make<JumpStmt>(value->range);
  body->value = value;
  lambda->function.body.push_back(body);
  lambda->function.extent = lambda->range = lambda->range.through(value->range);
  return lambda;
}

std::optional<Operator> Parser::acceptOperator(unsigned precedence) {
  if (!peek().is(Kind::Fixed))
    return std::nullopt;
  if (precedence == kComparison && peek().is("not") && peek(1).is("in")) {
    next += 2;
    return Operator::NotIn;
  }
  for (Operator op : getOperators(precedence))
    if (accept(getSpelling(op)))
      return op == Operator::Is && accept("not") ? Operator::IsNot : op;
  return std::nullopt;
}

const Expr *Parser::parseChain(unsigned precedence) {
  if (precedence == kNot || precedence == kSign) {
    if (std::optional<Operator> op = acceptOperator(precedence))
      return parseUnary(*op, precedence);
    return precedence == kNot ? parseChain(kComparison) : parsePower();
  }
  const Expr *first = parseChain(precedence + 1);
  if (!first)
    return nullptr;
  std::vector<Chain::Link> links;
  while (std::optional<Operator> op = acceptOperator(precedence)) {
    links.push_back({*op, parseChain(precedence + 1)});
    if (!links.back().operand)
      return nullptr;
  }
  if (links.empty())
    return first;
  Chain *chain = nullptr;
  if (precedence < kNot)
    chain = make<LogicalExpr>(first->range);
  else if (precedence == kComparison)
    chain = make<ComparisonExpr>(first->range);
  else
    chain = make<BinaryExpr>(first->range);
  chain->first = first;
  chain->links = std::move(links);
  return chain;
}

const Expr *Parser::parseUnary(Operator op, unsigned precedence) {
  SourceRange first = tokens[next - 1].range;
  Nesting nesting(*this);
  const Expr *operand =
      succeeded(nesting.deepen()) ? parseChain(precedence) : nullptr;
  if (!operand)
    return nullptr;
  auto *unary = make<UnaryExpr>(first);
  unary->op = op;
  unary->operand = operand;
  return unary;
}

const Expr *Parser::parsePower() {
  const Expr *base = parsePostfix();
  if (!base || !accept("**"))
    return base;
  Nesting nesting(*this);
  const Expr *exponent =
      succeeded(nesting.deepen()) ? parseChain(kSign) : nullptr;
  if (!exponent)
    return nullptr;
  auto *power = make<BinaryExpr>(base->range);
  power->first = base;
  power->links.push_back({Operator::Power, exponent});
  return power;
}

const Expr *Parser::parsePostfix() {
  const Expr *base = parseAtom();
  Nesting nesting(*this);
  for (bool isFirst = true;
       base && (peek().is("(") || peek().is("[") || peek().is("."));
       isFirst = false) {
    if (!isFirst && failed(nesting.deepen()))
      return nullptr;
    if (accept("(")) {
      base = parseCall(base);
    } else if (accept(".")) {
      FailureOr<SourceRange> name = expectName();
      if (failed(name))
        return nullptr;
      auto *attribute = make<AttributeExpr>(base->range);
      attribute->base = base;
      attribute->name = *name;
      base = attribute;
    } else {
      take();
      if (peek().is("]"))
        return complain("an index");
      std::vector<const Expr *> indices;
      if (failed(parseItems("]", [&] {
            return success(indices.emplace_back(parseIndex()));
          })))
        return nullptr;
      auto *subscript = make<SubscriptExpr>(base->range);
      subscript->base = base;
      subscript->indices = std::move(indices);
      base = subscript;
    }
  }
  return base;
}

const Expr *Parser::parseCall(const Expr *callee) {
  std::vector<CallExpr::Argument> arguments;
  auto parseArgument = [&]() -> LogicalResult {
    SourceRange keyword;
    if (peek().is(Kind::Name) && peek(1).is("=")) {
      keyword = take();
      take();
    }
    const Expr *value = parseExpression();
    if (!value)
      return failure();
    if (!keyword && !arguments.empty() && arguments.back().keyword)
      return reporter.error(value->range,
                            "this argument follows one with a keyword; "
                            "move it forward, or name it too");
    arguments.push_back({keyword, value});
    return success();
  };
  if (failed(parseItems(")", parseArgument)))
    return nullptr;
  auto *call = make<CallExpr>(callee->range);
  call->callee = callee;
  call->arguments = std::move(arguments);
  return call;
}

const Expr *Parser::parseIndex() {
  SourceRange first = peek().range;
  std::array<const Expr *, 3> parts{};
  size_t count = 0;
  do {
    if (atExpression()) {
      parts[count] = parseExpression();
      if (!parts[count])
        return nullptr;
    }
  } while (++count < parts.size() && accept(":"));
  if (count == 1)
    return parts[0] ? parts[0] : complain("an index");
  auto *slice = make<SliceExpr>(first);
  slice->start = parts[0];
  slice->stop = parts[1];
  slice->step = parts[2];
  return slice;
}

const Expr *Parser::parseAtom() {
  const Token &token = peek();
  if (token.is(Kind::Name)) {
    auto *name = make<NameExpr>(take());
    name->name = name->range.getText();
    return name;
  }
  if (token.is(Kind::Number))
    return parseNumber();
  if (token.is(Kind::String))
    return parseStrings();
  if (token.is("(") || token.is("["))
    return parseBrackets();
  if (token.is("..."))
    return make<EllipsisExpr>(take());
  if (!token.is("None") && !token.is("True") && !token.is("False"))
    return complain("a value");
  auto *literal = make<LiteralExpr>(take());
  if (!token.is("None"))
    literal->value = token.is("True");
  return literal;
}

const Expr *Parser::parseBrackets() {
  bool isRound = peek().is("(");
  SourceRange open = take();
  std::vector<const Expr *> members;
  if (failed(parseItems(isRound ? ")" : "]", [&] {
        return success(members.emplace_back(parseExpression()));
      })))
    return nullptr;
  if (isRound && members.size() == 1 && !tokens[next - 2].is(",")) {
    // A wider range keeps the brackets in whatever a message quotes.
    const_cast<Expr *>(members.front())->range =
        open.through(tokens[next - 1].range);
    return members.front();
  }
  auto *tuple = make<TupleExpr>(open);
  tuple->members = std::move(members);
  return tuple;
}

const Expr *Parser::parseNumber() {
  auto *literal = make<LiteralExpr>(take());
  std::string plain = literal->range.getText().lower();
  erase(plain, '_');
  StringRef digits = plain;
  unsigned radix = 10;
  for (auto [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}})
    if (radix == 10 && digits.consume_front(prefix))
      radix = base;

  if (radix == 10 && digits.find_first_of(".e") != StringRef::npos) {
    double value = 0;
    if (isDigit(digits.back()) || digits.back() == '.')
      if (digits.size() <= limits::kIntegerBits && !digits.getAsDouble(value)) {
        literal->value = value;
        return literal;
      }
  } else {
    APInt value;
    bool isLong = digits.size() > limits::kIntegerBits;
    // In C a leading zero means octal, so Python forbids it.
    bool isAmbiguous =
        radix == 10 && digits.starts_with("0") && !digits.ltrim('0').empty();
    if (isLong || (!isAmbiguous && !digits.getAsInteger(radix, value))) {
      if (isLong || value.getActiveBits() >= limits::kIntegerBits) {
        reporter.error(literal->range,
                       "this number needs more than {} bits; write it "
                       "as a float",
                       limits::kIntegerBits);
        return nullptr;
      }
      literal->value = value.zextOrTrunc(limits::kIntegerBits);
      return literal;
    }
  }
  reporter.error(literal->range,
                 "'{}' is not a number; write one like 12, 0xFF, 0.5 "
                 "or 1e-6, with no suffix",
                 literal->range);
  return nullptr;
}

/// Appends what the escape after a backslash means, and removes it from `rest`.
static void takeEscape(StringRef &rest, std::string &text) {
  constexpr StringRef kLetters = "abfnrtv\\'\"",
                      kMeanings = "\a\b\f\n\r\t\v\\'\"";
  if (rest.consume_front("\n"))
    return;
  if (size_t at = kLetters.find(rest.front()); at != StringRef::npos) {
    text += kMeanings[at];
    rest = rest.drop_front();
    return;
  }
  size_t form = StringRef("xuU").find(rest.front());
  bool isHex = form != StringRef::npos;
  StringRef digits = isHex ? rest.substr(1, size_t{2} << form)
                           : rest.take_front(3).take_while(isDigit);
  uint32_t code = 0;
  if (digits.getAsInteger(isHex ? 16 : 8, code)) {
    text += '\\';
    return;
  }
  appendCharacter(text, code);
  rest = rest.drop_front(digits.size() + (isHex ? 1 : 0));
}

const Expr *Parser::parseStrings() {
  SourceRange first = peek().range;
  std::string text;
  while (peek().is(Kind::String)) {
    SourceRange piece = take();
    StringRef prefix = piece.getText().take_while(isAlpha);
    if (prefix.find_first_of("fFbB") != StringRef::npos) {
      reporter.error(piece,
                     "a string cannot have the prefix '{}'; to show a value, "
                     "write print(\"x is\", x)",
                     prefix);
      return nullptr;
    }
    StringRef rest = piece.getText().drop_front(prefix.size());
    size_t quotes =
        rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1;
    rest = rest.drop_front(quotes).drop_back(quotes);
    bool isRaw = prefix.contains_insensitive('r');
    while (!rest.empty()) {
      if (!isRaw && rest.consume_front("\\"))
        takeEscape(rest, text);
      else
        appendCharacter(text, takeCharacter(rest));
    }
  }
  auto *literal = make<LiteralExpr>(first);
  literal->value = std::move(text);
  return literal;
}

} // namespace tilec::syntax
