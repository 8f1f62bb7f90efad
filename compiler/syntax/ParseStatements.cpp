#include "compiler/syntax/Limits.h"
#include "compiler/syntax/Parser.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace tilec::syntax {

Module Parser::parse(const SourceFile &file, Reporter &reporter) {
  Parser parser(file, reporter);
  parser.parseStatements(parser.module.body);
  return std::move(parser.module);
}

LogicalResult Parser::Nesting::deepen() {
  if (++parser.depth <= limits::kNesting)
    return success();
  return parser.reporter.error(
      parser.peek().range,
      "this is nested more than {} levels deep; give its inner parts names",
      limits::kNesting);
}

LogicalResult Parser::expect(StringRef spelling) {
  if (accept(spelling))
    return success();
  if (!peek().is(Kind::Newline)) {
    complain("'" + spelling + "'");
    return failure();
  }
  Report &report = reporter.error(
      peek().range, "expected '{}' before the end of the line", spelling);
  return spelling == ":" ? report.replace(tokens[next - 1].range.getEnd(), ":")
                         : report;
}

FailureOr<SourceRange> Parser::expectName() {
  if (peek().is(Kind::Name))
    return take();
  complain("a name");
  return failure();
}

std::nullptr_t Parser::complain(const Twine &wanted) {
  const Token &token = peek();
  SourceRange place = token.range;
  if (token.is(Kind::Invalid))
    return nullptr;
  static constexpr auto kAbsent = std::to_array<StringRef>(
      {"async", "await", "class", "del", "except", "finally", "global",
       "nonlocal", "raise", "try", "with", "yield", ":="});
  if (token.is("&&") || token.is("||") || token.is("!"))
    reporter.error(place,
                   "there is no '{}'; write 'and', 'or' and 'not' for "
                   "scalars, or '&', '|' and '~' for tiles",
                   place);
  else if (token.is("{"))
    reporter.error(place,
                   "the tile language has no dicts or sets; use a tuple");
  else if (any_of(kAbsent, [&](StringRef word) { return token.is(word); }))
    reporter.error(place,
                   "the tile language has no '{}'; it has assignments, 'def', "
                   "'if', 'for', 'while' and 'assert'",
                   place);
  else if (token.is(Kind::Indent))
    reporter.error(place,
                   "this line is indented, but no block begins here; line "
                   "it up with the line before");
  else if (place.begin == place.end)
    reporter.error(place, "expected {} before the end of the line",
                   wanted.str());
  else
    reporter.error(place, "expected {}, not '{}'", wanted.str(), place);
  return nullptr;
}

void Parser::parseStatements(Block &block) {
  while (!peek().is(Kind::End) && !accept(Kind::Dedent)) {
    size_t first = next, declaredBefore = declarations.size(),
           count = block.size();
    if (succeeded(parseStatement(block)))
      continue;
    block.resize(count);
    block.push_back(skipInvalid(first, declaredBefore));
  }
}

const Stmt *Parser::skipInvalid(size_t first, size_t declaredBefore) {
  next = first;
  skipStatement();
  auto *statement = make<InvalidStmt>(tokens[first].range);
  statement->range = getExtent(statement->range);
  for (auto [name, owner] : drop_begin(declarations, declaredBefore))
    if (owner == scope.function)
      statement->declared.push_back(name);
  for (size_t i = first; i < next; ++i)
    if (tokens[i].is(Kind::Name) && (i == 0 || !tokens[i - 1].is(".")))
      statement->mentioned.push_back(tokens[i].range);
  return statement;
}

SourceRange Parser::getExtent(SourceRange first) const {
  for (const Token &token : reverse(ArrayRef(tokens).take_front(next)))
    if (token.range.begin < token.range.end && token.range.end > first.begin)
      return first.through(token.range);
  return first;
}

void Parser::skipStatement() {
  int level = 0;
  bool isDecorator = peek().is("@");
  while (!peek().is(Kind::End)) {
    Kind kind = peek().kind;
    take();
    if (kind == Kind::Indent)
      ++level;
    if (kind == Kind::Dedent)
      --level;
    if (level > 0 || (kind != Kind::Newline && kind != Kind::Dedent))
      continue;
    if (!std::exchange(isDecorator, peek().is("@") && isDecorator) &&
        !peek().is(Kind::Indent) && !peek().is("elif") && !peek().is("else") &&
        !peek().is("except") && !peek().is("finally"))
      return;
    if (peek().is(Kind::Dedent))
      return;
  }
}

LogicalResult Parser::parseStatement(Block &block) {
  const Stmt *statement = nullptr;
  if (peek().is("if"))
    statement = parseIf();
  else if (peek().is("while"))
    statement = parseWhile();
  else if (peek().is("for"))
    statement = parseFor();
  else if (peek().is("def") || peek().is("@"))
    statement = parseDef();
  else
    return parseSimpleLine(block);
  if (statement)
    block.push_back(statement);
  return success(statement);
}

LogicalResult Parser::parseSimpleLine(Block &block) {
  do {
    if (accept("pass"))
      continue;
    const Stmt *statement = parseSimpleStatement();
    if (!statement)
      return failure();
    block.push_back(statement);
  } while (accept(";") && !peek().is(Kind::Newline));
  if (accept(Kind::Newline))
    return success();
  complain("the end of the line");
  return failure();
}

LogicalResult Parser::parseBlock(Block &block) {
  Nesting nesting(*this);
  SourceRange colon = peek().range;
  if (failed(nesting.deepen()) || failed(expect(":")))
    return failure();
  if (!accept(Kind::Newline))
    return parseSimpleLine(block);
  if (!accept(Kind::Indent))
    return reporter.error(colon,
                          "an indented block must follow; write 'pass' for "
                          "an empty one");
  parseStatements(block);
  return success();
}

LogicalResult Parser::parseLoopBody(Block &block) {
  if (failed(parseBlock(block)))
    return failure();
  if (peek().is("else"))
    return reporter.error(peek().range,
                          "a loop cannot have an 'else'; set a flag "
                          "before its 'break', and test that");
  return success();
}

const Stmt *Parser::parseSimpleStatement() {
  if (peek().is("break") || peek().is("continue") || peek().is("return"))
    return parseJump();
  if (peek().is("assert"))
    return parseAssert();
  if (peek().is("from") || peek().is("import"))
    return parseImport();
  return parseAssignment();
}

void Parser::declare(SourceRange range) {
  StringRef name = range.getText();
  declarations.emplace_back(range, scope.function);
  scope.names->insert(name);
  for (Compound *compound : reverse(scope.compounds))
    if (!compound->assigned.insert(name))
      break;
}

LogicalResult Parser::declareTarget(const Expr *target, NameSet *counters) {
  if (const auto *name = dyn_cast<NameExpr>(target)) {
    declare(name->getNameRange());
    if (counters)
      counters->insert(name->name);
    return success();
  }
  if (const auto *tuple = dyn_cast<TupleExpr>(target))
    return success(all_of(tuple->members, [&](const Expr *member) {
      return succeeded(declareTarget(member, counters));
    }));
  if (const auto *part = dyn_cast<SubscriptExpr>(target); part && !counters) {
    if (const auto *name = dyn_cast<NameExpr>(part->base))
      for (Compound *compound : reverse(scope.compounds))
        if (!compound->indexed.insert(name->name))
          break;
    return success();
  }
  return reporter.error(
      target->range, "cannot assign to '{}'; write a name here", target->range);
}

const Stmt *Parser::parseAssignment() {
  const Expr *first = parseList();
  if (!first)
    return nullptr;
  if (peek().is(":") && isa<NameExpr>(first) && !peek(1).is(Kind::Newline)) {
    reporter.error(peek().range,
                   "only parameters have annotations; write '{} = ...'",
                   first->range);
    return nullptr;
  }
  for (Operator op : enum_seq_inclusive(Operator::Add, Operator::BitXor,
                                        force_iteration_on_noniterable_enum)) {
    StringRef spelling = peek().range.getText();
    if (!spelling.consume_back("=") || spelling != getSpelling(op))
      continue;
    if (isa<TupleExpr>(first)) {
      reporter.error(first->range,
                     "'{}' takes one target; write a statement for each",
                     peek().range);
      return nullptr;
    }
    take();
    const Expr *value = parseList();
    if (!value || failed(declareTarget(first)))
      return nullptr;
    auto *update = make<UpdateStmt>(first->range);
    update->op = op;
    update->target = first;
    update->value = value;
    return update;
  }

  std::vector<const Expr *> targets;
  const Expr *value = first;
  while (accept("=")) {
    targets.push_back(value);
    if (failed(declareTarget(value)))
      return nullptr;
    value = parseList();
    if (!value)
      return nullptr;
  }
  if (targets.empty()) {
    auto *statement = make<EvaluateStmt>(first->range);
    statement->value = value;
    return statement;
  }
  auto *assign = make<AssignStmt>(first->range);
  assign->targets = std::move(targets);
  assign->value = value;
  return assign;
}

const Stmt *Parser::parseJump() {
  using To = JumpStmt::To;
  To to = peek().is("break") ? To::Break : To::Continue;
  if (peek().is("return"))
    to = To::Return;
  SourceRange keyword = take();
  if (to == To::Return
          ? !scope.function
          : none_of(scope.compounds, IsaPred<ForStmt, WhileStmt>)) {
    reporter.error(keyword, "'{}' belongs inside a {}", keyword,
                   to == To::Return ? "function" : "loop");
    return nullptr;
  }
  const Expr *value = nullptr;
  if (to == To::Return && atExpression()) {
    value = parseList();
    if (!value)
      return nullptr;
  }
  for (Compound *compound : scope.compounds)
    compound->hasJump = true;
  auto *jump = make<JumpStmt>(keyword);
  jump->to = to;
  jump->value = value;
  return jump;
}

const Stmt *Parser::parseAssert() {
  SourceRange keyword = take();
  const Expr *condition = parseExpression(), *message = nullptr;
  if (!condition)
    return nullptr;
  if (isa<TupleExpr>(condition)) {
    reporter.error(condition->range,
                   "a tuple is always true; write 'assert "
                   "condition, message' without the brackets");
    return nullptr;
  }
  if (accept(",") && atExpression()) {
    message = parseExpression();
    if (!message)
      return nullptr;
  }
  auto *statement = make<AssertStmt>(keyword);
  statement->condition = condition;
  statement->message = message;
  return statement;
}

const Stmt *Parser::parseImport() {
  if (peek().is("import")) {
    reporter.error(peek().range,
                   "built-in names need no import; for others write "
                   "'from file import name'");
    return nullptr;
  }
  if (scope.function || !scope.compounds.empty()) {
    reporter.error(peek().range,
                   "an import cannot stand in a block; move it to "
                   "the top of the file");
    return nullptr;
  }
  auto *statement = make<ImportStmt>(take());
  do {
    FailureOr<SourceRange> part = expectName();
    if (failed(part))
      return nullptr;
    statement->path.push_back(*part);
  } while (accept("."));
  if (failed(expect("import")))
    return nullptr;

  auto parseItem = [&]() -> LogicalResult {
    FailureOr<SourceRange> name = expectName();
    FailureOr<SourceRange> alias =
        succeeded(name) && accept("as") ? expectName() : name;
    if (failed(alias))
      return failure();
    statement->items.push_back({*name, *alias});
    declare(*alias);
    return success();
  };
  if (accept("("))
    return succeeded(parseItems(")", parseItem)) ? statement : nullptr;
  do {
    if (failed(parseItem()))
      return nullptr;
  } while (accept(",") && !peek().is(Kind::Newline));
  return statement;
}

const Stmt *Parser::parseIf() {
  auto *statement = make<IfStmt>(take());
  scope.compounds.push_back(statement);
  scope_exit leave([&] { scope.compounds.pop_back(); });
  do {
    const Expr *condition = parseExpression();
    if (!condition)
      return nullptr;
    if (statement->branches.empty())
      statement->range = statement->range.through(condition->range);
    statement->branches.push_back({condition, {}});
    if (failed(parseBlock(statement->branches.back().body)))
      return nullptr;
  } while (accept("elif"));
  if (accept("else")) {
    statement->branches.push_back({nullptr, {}});
    if (failed(parseBlock(statement->branches.back().body)))
      return nullptr;
  }
  return statement;
}

const Stmt *Parser::parseWhile() {
  SourceRange keyword = take();
  const Expr *condition = parseExpression();
  if (!condition)
    return nullptr;
  auto *loop = make<WhileStmt>(keyword);
  loop->condition = condition;
  scope.compounds.push_back(loop);
  scope_exit leave([&] { scope.compounds.pop_back(); });
  return succeeded(parseLoopBody(loop->body)) ? loop : nullptr;
}

const Stmt *Parser::parseFor() {
  auto *loop = make<ForStmt>(take());
  scope.compounds.push_back(loop);
  scope_exit leave([&] { scope.compounds.pop_back(); });
  loop->target = parseList(&Parser::parsePostfix);
  if (!loop->target || failed(declareTarget(loop->target, &loop->counters)) ||
      failed(expect("in")))
    return nullptr;
  loop->iterable = parseList();
  if (!loop->iterable)
    return nullptr;
  loop->range = loop->range.through(loop->iterable->range);
  return succeeded(parseLoopBody(loop->body)) ? loop : nullptr;
}

const Stmt *Parser::parseDef() {
  SourceRange start = peek().range;
  bool isKernel = false;
  const Expr *gradient = nullptr;
  while (accept("@")) {
    const Expr *decorator = parseExpression();
    if (!decorator)
      return nullptr;
    const auto *call = dyn_cast<CallExpr>(decorator);
    bool isGradient =
        (call ? call->callee : decorator)->range.getText() == "gradient";
    if (isGradient && call && !gradient && call->arguments.size() == 1 &&
        !call->arguments.front().keyword)
      gradient = call->arguments.front().value;
    else if (isGradient)
      reporter.error(decorator->range,
                     "a function has one gradient, which an earlier one gives, "
                     "as in '@gradient(name)'");
    else if (decorator->range.getText() != "kernel")
      reporter
          .error(decorator->range,
                 "'@{}' means nothing here; mark a kernel with "
                 "'@kernel', and a helper with nothing",
                 decorator->range)
          .replace(decorator->range, "kernel");
    else if (scope.function || !scope.compounds.empty())
      reporter.error(decorator->range,
                     "a kernel cannot be defined in a block; move "
                     "it to the file's top level");
    if (!accept(Kind::Newline))
      return complain("the end of the line");
    isKernel |= !isGradient;
  }
  SourceRange keyword = peek().range;
  if (failed(expect("def")))
    return nullptr;
  FailureOr<SourceRange> name = expectName();
  if (failed(name))
    return nullptr;
  declare(*name);
  auto *def = make<DefStmt>(keyword);
  Function &function = def->function;
  function.name = *name;
  function.isKernel = isKernel;
  function.gradient = gradient;
  if (failed(expect("(")) || failed(parseParameters(function, ")")) ||
      (accept("->") && !parseExpression()))
    return nullptr;
  if (scope.function)
    scope.function->hasClosure = true;
  SaveAndRestore inner(scope, Scope{&function.locals, {}, &function});
  if (failed(parseBlock(function.body)))
    return nullptr;
  function.extent = getExtent(start);
  // An error at the end of its last line lies past any comment there.
  SourceRange lines = start.through(tokens[next - 1].range);
  function.isBroken = reporter.isFull() ||
                      any_of(reporter.getReports(), [&](const Report &report) {
                        return lines.contains(report.range);
                      });
  return def;
}

LogicalResult Parser::parseParameters(Function &function, StringRef closer) {
  return parseItems(closer, [&]() -> LogicalResult {
    FailureOr<SourceRange> name = expectName();
    if (failed(name))
      return failure();
    if (!function.locals.insert(name->getText()))
      return reporter.error(
          *name, "there is a parameter '{}' already; rename one", *name);
    Function::Parameter &parameter = function.parameters.emplace_back();
    parameter.name = *name;
    if (closer != ":" && accept(":")) {
      parameter.annotation = parseExpression();
      if (!parameter.annotation)
        return failure();
    }
    if (!accept("="))
      return success();
    parameter.defaultValue = parseExpression();
    return success(parameter.defaultValue);
  });
}

} // namespace tilec::syntax
