#include "tools/tilec/lsp/PythonScopes.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace tilec::lsp::python {

using syntax::Token;
using Kind = Binding::Kind;

static bool isName(const Token &token) { return token.is(Token::Kind::Name); }

Path readPath(Tokens tokens) {
  Path path;
  for (size_t i = 0; i < tokens.size() && isName(tokens[i]) &&
                     (i == 0 || tokens[i - 1].is("."));
       i += 2)
    path.push_back(tokens[i].range.getText());
  return path;
}

int getNesting(const Token &token) {
  // The lexer marks a bracket that has no partner as invalid.
  StringRef text = token.range.getText();
  return text.size() != 1 ? 0
                          : StringRef("([{").contains(text) -
                                StringRef(")]}").contains(text);
}

SmallVector<size_t> findParameters(Tokens header) {
  SmallVector<size_t> positions;
  int depth = 0;
  for (size_t i = 1; i < header.size(); ++i) {
    const Token &before = header[i - 1];
    depth += getNesting(before);
    if (depth == 1 && isName(header[i]) &&
        (getNesting(before) > 0 || before.is(",") ||
         (i > 1 && (before.is("*") || before.is("**")) &&
          (header[i - 2].is(",") || header[i - 2].is("(")))))
      positions.push_back(i);
  }
  return positions;
}

/// Takes the lines up to the end of the block from `rest`.
static std::vector<Line> takeBlock(Tokens &rest) {
  std::vector<Line> block;
  while (!rest.front().is(Token::Kind::End)) {
    Tokens line = rest.take_until([](const Token &token) {
      return token.is(Token::Kind::Newline) || token.is(Token::Kind::Indent) ||
             token.is(Token::Kind::Dedent) || token.is(Token::Kind::End);
    });
    if (!line.empty()) {
      block.push_back({line});
      rest = rest.drop_front(line.size());
      continue;
    }
    Token::Kind kind = rest.consume_front().kind;
    if (kind == Token::Kind::Dedent)
      break;
    if (kind == Token::Kind::Indent)
      append_range(block.empty() ? block : block.back().block, takeBlock(rest));
  }
  return block;
}

static void bind(Scope &scope, const Token &name, Binding binding) {
  if (isName(name))
    scope.bindings[name.range.getText()].push_back(std::move(binding));
}

static void bindImport(const Line &line, Scope &scope) {
  Tokens rest = line.tokens.drop_until(
      [](const Token &token) { return token.is("import"); });
  Path from =
      line.startsWith("from") ? readPath(line.tokens.drop_front()) : Path();
  while (rest.size() > 1) {
    rest = rest.drop_front();
    Tokens item = rest.take_until([](const Token &token) {
      return token.is(",") || getNesting(token) != 0;
    });
    rest = rest.drop_front(item.size());
    if (item.empty())
      continue;
    if (item.front().is("*") && from != Path{"tilec", "language"}) {
      scope.isOpen = true;
    } else if (item.front().is("*")) {
      for (StringRef capitals = "ABCDEGHIJKLMNOPQRSTUVWXYZ"; !capitals.empty();
           capitals = capitals.drop_front())
        scope.bindings[capitals.take_front()].push_back(
            {Kind::Import,
             &line,
             {"tilec", "language", capitals.take_front()}});
    }
    bool hasAlias = item.size() > 2 && item.drop_back().back().is("as");
    // `import a.b` binds `a`.
    Path path = from;
    append_range(path, readPath(hasAlias ? item : item.take_front()));
    bind(scope, hasAlias ? item.back() : item.front(),
         {Kind::Import, &line, path});
  }
}

/// What `NAME = ...` or `NAME: int = ...` assigns, if there is no call in it.
static Tokens findPlainValue(Tokens tokens) {
  if (tokens.size() < 3 || !isName(tokens[0]) ||
      !(tokens[1].is("=") || tokens[1].is(":")))
    return {};
  Tokens rest =
      tokens.drop_until([](const Token &token) { return token.is("="); });
  for (size_t i = 1; i < rest.size(); ++i)
    if (rest[i].is("=") || rest[i].is(";") || rest[i].is("lambda") ||
        (rest[i].is("(") &&
         (isName(rest[i - 1]) || getNesting(rest[i - 1]) < 0)))
      return {};
  return rest.empty() ? rest : rest.drop_front();
}

/// Binds whatever else `line` may set.
static void bindTargets(const Line &line, Scope &scope) {
  Tokens tokens = line.tokens;
  size_t targetsEnd = 0;
  int depth = 0;
  for (auto [i, token] : enumerate(tokens)) {
    depth += getNesting(token);
    StringRef text = token.range.getText();
    if (depth == 0 && token.is(Token::Kind::Fixed) && text.ends_with("=") &&
        !is_contained({"==", "!=", "<=", ">="}, text))
      targetsEnd = i;
  }
  bool isInList = false, isPattern = tokens.front().range.getText() == "case";
  int subscripts = 0;
  for (auto [i, token] : enumerate(tokens)) {
    subscripts += token.is("[") - token.is("]");
    isInList = token.is("for") || token.is("lambda") ||
               (isInList && !token.is("in") && !token.is(":"));
    const Token &before = tokens[i - (i > 0)],
                &after = tokens[i + (i + 1 < tokens.size())];
    bool isTarget = i < targetsEnd && subscripts == 0 && !after.is("[") &&
                    !after.is(".") && !after.is("(");
    if (!before.is(".") && (isTarget || isInList || isPattern ||
                            before.is("as") || after.is(":=")))
      bind(scope, token, {Kind::Opaque, &line});
  }
}

static bool marksKernel(const Line &decorator) {
  Path written = readPath(decorator.tokens.drop_front());
  const Binding *root =
      written.empty()
          ? nullptr
          : File::lookUp(written.front(), decorator.scope, decorator).binding;
  return root && equal(concat<const StringRef>(root->path, drop_begin(written)),
                       Path{"tilec", "kernel"});
}

void File::bindDefinition(Line &line, Scope &scope, bool isConditional) {
  Tokens header = line.tokens.drop_front(line.startsWith("async"));
  Scope &inner = scopes.emplace_back(&scope);
  line.inner = &inner;
  inner.isClass = line.startsWith("class");
  bool isFunction = line.startsWith("def");
  if (header.size() > 1)
    bind(scope, header[1],
         {isFunction && !isConditional ? Kind::Function : Kind::Opaque, &line});
  for (size_t position : findParameters(header))
    bind(inner, header[position], {Kind::Opaque, &line});
  if (isFunction && line.kernelMark)
    kernels.push_back(&line);
  bindBlock(line.block, inner, /*isConditional=*/false);
}

void File::bindBlock(std::vector<Line> &block, Scope &scope,
                     bool isConditional) {
  const Line *kernelMark = nullptr;
  for (Line &line : block) {
    line.scope = &scope;
    if (line.startsWith("@")) {
      kernelMark = marksKernel(line) ? &line : kernelMark;
    } else if (line.startsWith("def") || line.startsWith("class") ||
               (line.startsWith("async") && line.tokens.size() > 1 &&
                line.tokens[1].is("def"))) {
      line.kernelMark = std::exchange(kernelMark, nullptr);
      bindDefinition(line, scope, isConditional);
      continue;
    } else if (line.startsWith("import") || line.startsWith("from")) {
      bindImport(line, scope);
    } else if (Tokens value = findPlainValue(line.tokens);
               !value.empty() && !isConditional) {
      bind(scope, line.tokens.front(), {Kind::Constant, &line, {}, value});
    } else {
      bindTargets(line, scope);
    }
    bindBlock(line.block, scope, /*isConditional=*/true);
  }
}

/// Makes opaque the constants that something may change from afar.
void File::forgetChanged() {
  StringSet<> changed;
  bool isDeclaring = false;
  for (auto [before, token, after] :
       zip(tokens, drop_begin(tokens),
           drop_begin(tokens, std::min<size_t>(2, tokens.size())))) {
    StringRef text = token.range.getText();
    isDeclaring = before.is("global") || before.is("nonlocal") ||
                  (isDeclaring && !token.is(Token::Kind::Newline));
    bool startsLine = before.range.getText().empty();
    if (isDeclaring || (startsLine && (after.is("[") || after.is("."))))
      changed.insert(text);
    scopes.front().isOpen |= after.is("(") && !before.is(".") &&
                             is_contained({"globals", "exec"}, text);
    if (isDeclaring && isName(token))
      scopes.front().bindings.try_emplace(
          text, std::vector<Binding>{{Kind::Opaque, &lines.back()}});
  }
  for (Scope &scope : scopes)
    for (auto &[name, bindings] : scope.bindings)
      for (Binding &binding : bindings)
        if (binding.kind == Kind::Constant && changed.contains(name))
          binding.kind = Kind::Opaque;
}

File::File(const syntax::SourceFile &source, bool isCell) {
  syntax::Reporter ignored;
  tokens = syntax::tokenize(source, ignored);
  Tokens rest = tokens;
  lines = takeBlock(rest);
  scopes.emplace_back(nullptr).isOpen = isCell;
  bindBlock(lines, scopes.front(), /*isConditional=*/false);
  forgetChanged();
}

File::Found File::lookUp(StringRef name, const Scope *scope,
                         const Line &moment) {
  for (const Scope *start = scope; scope; scope = scope->parent) {
    auto found = scope->bindings.find(name);
    if (found == scope->bindings.end() || (scope->isClass && scope != start))
      continue;
    for (const Binding &binding : reverse(found->second))
      if (binding.line->tokens.data() < moment.tokens.data())
        return {&binding, scope};
    return {&found->second.back(), scope, /*isLater=*/true};
  }
  return {};
}

} // namespace tilec::lsp::python
