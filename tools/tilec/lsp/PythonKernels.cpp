#include "tools/tilec/lsp/PythonKernels.h"

#include "compiler/frontend/Glossary.h"
#include "compiler/syntax/Limits.h"
#include "tools/tilec/lsp/PythonScopes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace tilec::lsp {
namespace {

using namespace python;
using syntax::SourceRange;
using syntax::Token;

class Gatherer {
public:
  explicit Gatherer(const Line &kernel) : kernel(kernel) {}

  Excerpt gather() {
    if (kernel.tokens.size() > 1)
      gathered.insert(kernel.tokens[1].range.getText());
    addFunction(kernel);
    return std::move(result);
  }

private:
  /// A function or a constant, while its text is being made.
  struct Part {
    Excerpt text;
    /// Names that are bound here or further in are its own.
    const Scope *own;
    StringSet<> annotated;
  };

  void addFunction(const Line &def);
  void addConstant(const Binding &constant);
  void addHeader(const Line &def, Part &part);
  void addAfterParameter(Tokens tokens, const Line &def, Part &part);
  bool isComputed(Tokens value, const Scope *scope) const;
  void addImport(const Line &line);
  void addBlock(ArrayRef<Line> block, size_t depth, Part &part);
  void addTokens(Tokens tokens, const Scope *scope, Part &part);
  /// Returns how many tokens it has written, which is none if the name stays.
  size_t addName(Tokens tokens, const Scope *scope, Part &part);
  size_t addImported(const Path &root, Tokens tokens, const Scope *scope,
                     Part &part);
  void define(StringRef name, const Binding &binding);

  const Line &kernel;
  Excerpt result;
  StringSet<> gathered;
  unsigned depth = 0;
};

} // namespace

static SourceRange getRange(Tokens tokens) {
  return tokens.front().range.through(tokens.back().range);
}

static bool isWithin(const Scope *scope, const Scope *outer) {
  while (scope && scope != outer)
    scope = scope->parent;
  return scope;
}

void Gatherer::addFunction(const Line &def) {
  Part part{{}, def.inner, {}};
  if (def.kernelMark) {
    part.text.substitute(getRange(def.kernelMark->tokens), "@kernel");
    part.text.write("\n");
  }
  addHeader(def, part);
  addBlock(def.block, 1, part);
  result.append(part.text);
}

void Gatherer::addConstant(const Binding &constant) {
  Part part{{}, nullptr, {}};
  part.text.copy(constant.line->tokens.front().range);
  part.text.write(" = ");
  addTokens(constant.value, constant.line->scope, part);
  part.text.write("\n");
  result.append(part.text);
  SourceRange line = getRange(constant.line->tokens);
  result.foreignLines.push_back({line.begin, line.end});
}

/// Whether only Python could tell this default.
bool Gatherer::isComputed(Tokens value, const Scope *scope) const {
  if (value.empty() || value.front().is("lambda"))
    return false;
  for (auto [i, token] : enumerate(value)) {
    const Token &before = value[i - (i > 0)];
    if ((token.is("(") && i > 0 && before.is(Token::Kind::Name) &&
         before.range.getText() != "tune") ||
        (token.is("*") && (before.is("(") || before.is(","))) ||
        token.is("for"))
      return true;
    const Binding *binding =
        before.is(".")
            ? nullptr
            : File::lookUp(token.range.getText(), scope, kernel).binding;
    if (binding &&
        (binding->kind == Binding::Kind::Opaque ||
         (!binding->path.empty() && binding->path.front() != "tilec")))
      return true;
  }
  return false;
}

/// Adds an annotation, a default and what follows them.
void Gatherer::addAfterParameter(Tokens tokens, const Line &def, Part &part) {
  size_t equals = 0, end = 0;
  bool hasDefault = false;
  for (int depth = 0;
       end < tokens.size() &&
       !(depth == 0 && (tokens[end].is(",") || tokens[end].is(")")));
       ++end) {
    depth += getNesting(tokens[end]);
    if (depth == 0 && tokens[end].is("=") && !std::exchange(hasDefault, true))
      equals = end;
  }
  if (!hasDefault ||
      !isComputed(tokens.slice(equals + 1, end - equals - 1), def.scope))
    return addTokens(tokens, def.scope, part);
  addTokens(tokens.take_front(equals), def.scope, part);
  // A kernel's parameter is open without one, but a helper's would be required.
  if (!def.kernelMark) {
    define("computed_by_python", {Binding::Kind::Opaque, nullptr});
    part.text.write("=computed_by_python");
  }
  addTokens(tokens.drop_front(end), def.scope, part);
}

/// Python never runs it, so it is one of the language's.
void Gatherer::addImport(const Line &line) {
  bool hasOwnFolders =
      any_of(kernel.kernelMark->tokens, [](const Token &token) {
        return token.range.getText() == "include";
      });
  Path path = readPath(line.tokens.drop_front());
  if (!hasOwnFolders || path.empty() || path.front() == "std") {
    result.copy(getRange(line.tokens));
    return result.write("\n");
  }
  for (const auto &[name, bindings] : line.scope->bindings)
    if (bindings.front().line == &line)
      define(name, {Binding::Kind::Opaque, nullptr});
}

void Gatherer::addHeader(const Line &def, Part &part) {
  Tokens tokens = def.tokens;
  size_t open =
      find_if(tokens,
              [](const Token &token) { return token.range.getText() == "("; }) -
      tokens.begin();
  // Python 3.12 may list the implied names between the name and this.
  part.text.copy(getRange(tokens.take_front(2)));
  SmallVector<size_t> parameters = findParameters(tokens);
  erase_if(parameters, [&](size_t position) { return position < open; });
  if (def.kernelMark)
    for (const Token &token : tokens.drop_front(open))
      part.annotated.insert(token.range.getText());
  // A parameter's name is no use of what else has that name.
  size_t next = open;
  for (size_t position : parameters) {
    Tokens before = tokens.slice(next, position - next);
    // The language has no mark for those that must go by name.
    if (before.size() > 2 && before.back().is(",") &&
        before.drop_back().back().is("*"))
      before = before.drop_back(2);
    addAfterParameter(before, def, part);
    part.text.copy(tokens[position].range);
    next = position + 1;
  }
  addAfterParameter(tokens.drop_front(next), def, part);
  part.text.write("\n");
}

void Gatherer::addBlock(ArrayRef<Line> block, size_t depth, Part &part) {
  for (const Line &line : block) {
    part.text.write(std::string(depth, ' '));
    if (line.startsWith("from")) {
      addImport(line);
      part.text.write("pass\n");
    } else if (line.startsWith("def")) {
      addHeader(line, part);
    } else {
      addTokens(line.tokens, line.scope, part);
      part.text.write("\n");
    }
    addBlock(line.block, depth + 1, part);
  }
}

void Gatherer::addTokens(Tokens tokens, const Scope *scope, Part &part) {
  for (size_t i = 0; i < tokens.size();) {
    SourceRange range = tokens[i].range;
    if (i > 0 && tokens[i - 1].range.end < range.begin)
      part.text.substitute(
          tokens[i - 1].range.getEnd().through(range.getStart()), " ");
    bool isUse = tokens[i].is(Token::Kind::Name) &&
                 !(i > 0 && tokens[i - 1].is(".")) &&
                 !(i > 0 && i + 1 < tokens.size() && tokens[i + 1].is("=") &&
                   (tokens[i - 1].is("(") || tokens[i - 1].is(",")));
    size_t written = isUse ? addName(tokens.drop_front(i), scope, part) : 0;
    if (written == 0)
      part.text.copy(range);
    i += std::max<size_t>(written, 1);
  }
}

size_t Gatherer::addName(Tokens tokens, const Scope *scope, Part &part) {
  StringRef name = tokens.front().range.getText();
  auto [binding, owner, isLater] = File::lookUp(name, scope, kernel);
  const frontend::Word *word = frontend::findWord(name);
  if (binding && part.own && isWithin(owner, part.own))
    return 0;
  if (!binding || isLater) {
    if (word || part.annotated.contains(name))
      return 0;
    for (; scope && !binding; scope = scope->parent)
      if (scope->isOpen || name.starts_with("__"))
        define(name, {Binding::Kind::Opaque, nullptr});
  }
  if (!binding)
    return 0;
  if (!binding->path.empty() && binding->path.front() == "tilec")
    return addImported(binding->path, tokens, scope, part);
  // `from math import exp` leaves the name to the language.
  bool isLeft = binding->kind == Binding::Kind::Import ||
                (binding->kind == Binding::Kind::Opaque && word &&
                 word->kind != frontend::Word::Kind::Function);
  if (!word || !isLeft)
    define(name, *binding);
  return 0;
}

size_t Gatherer::addImported(const Path &root, Tokens tokens,
                             const Scope *scope, Part &part) {
  Path path = root;
  append_range(path, drop_begin(readPath(tokens)));
  bool isLibrary = path.size() > 1 && path[1] == "std";
  size_t length = 2;
  if (isLibrary ||
      (path.size() > 1 && is_contained({"language", "symbols"}, path[1])))
    length = isLibrary ? 4 : 3;
  if (path.size() < length || root.size() > length) {
    define(tokens.front().range.getText(), {Binding::Kind::Opaque, nullptr});
    return 0;
  }
  size_t count = (2 * (length - root.size())) + 1;
  SourceRange last = tokens[count - 1].range;
  StringRef name = path[length - 1];
  // The likes of `max = tl.max(x)` need another name for the built-in.
  const Binding *rival = File::lookUp(name, scope, kernel).binding;
  const frontend::Word *word = frontend::findWord(name);
  bool isHidden = rival && rival->kind != Binding::Kind::Import && word &&
                  word->kind == frontend::Word::Kind::Function;
  std::string spelling = name.str();
  if (isLibrary || isHidden)
    spelling =
        (isLibrary ? "std_" + path[2] + "_" + name : "tilec_" + name).str();
  if (spelling != name && gathered.insert(spelling).second) {
    if (isLibrary) {
      result.substitute(count > 1 ? tokens[count - 3].range : last,
                        ("from std." + path[2]).str());
      result.write(" import ");
      result.substitute(last, name);
      result.write(" as " + spelling + "\n");
    } else {
      result.write(spelling + " = " + name + "\n");
    }
  }
  if (!isLibrary && count > 1)
    result.languagePrefix = getRange(tokens.take_front(count - 1)).getText();
  part.text.substitute(last, spelling);
  return count;
}

void Gatherer::define(StringRef name, const Binding &binding) {
  if (!gathered.insert(name).second)
    return;
  SaveAndRestore deeper(depth, depth + 1);
  if (binding.kind == Binding::Kind::Function && depth < limits::kDepth)
    addFunction(*binding.line);
  else if (binding.kind == Binding::Kind::Constant && depth < limits::kDepth)
    addConstant(binding);
  else
    result.opaqueNames.push_back(name.str());
}

/// `document`, with blanks for the quotes round its kernels' annotations.
static std::string unquoteAnnotations(const syntax::SourceFile &document) {
  std::string text = document.getText().str();
  File file(document, /*isCell=*/false);
  for (const Line *kernel : file.getKernels())
    for (size_t name : findParameters(kernel->tokens))
      if (Tokens rest = kernel->tokens.drop_front(name + 1);
          rest.size() > 1 && rest[0].is(":") && rest[1].is(Token::Kind::String))
        text[rest[1].range.begin] = text[rest[1].range.end - 1] = ' ';
  return text;
}

std::vector<Excerpt> excerptKernels(const syntax::SourceFile &document,
                                    bool isCell) {
  if (!document.getText().contains("tilec"))
    return {};
  syntax::SourceFile unquoted("", unquoteAnnotations(document));
  File file(unquoted, isCell);
  std::vector<Excerpt> excerpts;
  for (const Line *kernel : file.getKernels())
    excerpts.push_back(Gatherer(*kernel).gather());
  return excerpts;
}

} // namespace tilec::lsp
