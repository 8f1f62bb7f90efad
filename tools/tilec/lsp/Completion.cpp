#include "compiler/syntax/Lexer.h"
#include "tools/tilec/lsp/Definitions.h"
#include "tools/tilec/lsp/Features.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace tilec::lsp {

using frontend::Word;
using protocol::CompletionItemKind;
using syntax::Symbol;
using syntax::Token;

namespace {

/// The statement that is being typed. It seldom parses, so this reads tokens.
class Typing {
public:
  explicit Typing(const Cursor &cursor);
  Typing(const Typing &) = delete;
  Typing &operator=(const Typing &) = delete;

  bool isInText() const { return inText; }
  /// Up to the word that the cursor is in.
  ArrayRef<Token> getTokens() const { return statement; }
  const syntax::Function *findScope() const;
  const Symbol *lookUp(const Token &name) const {
    return cursor.getNames().lookUp(name.range.getText(), findScope());
  }

  struct OpenCall {
    Callee callee;
    /// Of the argument that is being typed.
    size_t position;
    StringRef keyword;
  };
  std::optional<OpenCall> findCall() const;

private:
  std::optional<Callee> findCallee(ArrayRef<Token> before) const;

  const Cursor &cursor;
  syntax::SourceFile head;
  std::vector<Token> tokens;
  ArrayRef<Token> statement;
  bool inText = false;
};

} // namespace

Typing::Typing(const Cursor &cursor)
    : cursor(cursor),
      head("", cursor.file.source.getText().take_front(cursor.offset)) {
  syntax::Reporter ignored;
  tokens = syntax::tokenize(head, ignored);
  statement = tokens;
  while (!statement.empty() && statement.back().range.getText().empty())
    statement = statement.drop_back();
  StringRef gap = head.getText().slice(
      statement.empty() ? 0 : statement.back().range.end, cursor.offset);
  inText = gap.substr(gap.rfind('\n') + 1).contains('#') ||
           (!statement.empty() && statement.back().is(Token::Kind::Invalid) &&
            statement.back().range.getText().find_first_of("\"'") !=
                StringRef::npos);
  // A keyword may be how a name begins.
  if (gap.empty() && !statement.empty() &&
      (statement.back().is(Token::Kind::Name) ||
       (statement.back().is(Token::Kind::Fixed) &&
        isAlpha(statement.back().range.getText().back()))))
    statement = statement.drop_back();
  size_t start = statement.size();
  while (start > 0 && !statement[start - 1].range.getText().empty())
    --start;
  statement = statement.drop_front(start);
  // A line break ends a statement, unless a bracket is open.
  if (gap.contains('\n') && none_of(statement, [](const Token &token) {
        return token.is(Token::Kind::Invalid);
      }))
    statement = {};
}

const syntax::Function *Typing::findScope() const {
  const syntax::SourceFile &source = cursor.file.source;
  const syntax::Names &names = cursor.getNames();
  // A function's text ends at its last token, and the cursor may be past that.
  StringRef before = source.getText().take_front(cursor.offset);
  const auto last = find_if(reverse(tokens), [](const Token &token) {
    return !token.range.getText().empty();
  });
  const syntax::Function *function =
      last == tokens.rend() ? nullptr : names.findFunction(last->range.end);
  if (!statement.empty())
    return function;
  StringRef line = before.substr(before.rfind('\n') + 1);
  size_t indent = line.size() - line.ltrim().size();
  while (function && source.getPosition(function->extent.begin).column > indent)
    function = names.getParent(*function);
  return function;
}

std::optional<Callee> Typing::findCallee(ArrayRef<Token> before) const {
  if (before.empty() || !before.back().is(Token::Kind::Name))
    return std::nullopt;
  StringRef name = before.back().range.getText();
  const Token &lead = before.take_back(2).front();
  const Symbol *symbol = lead.is(".") ? nullptr : lookUp(before.back());
  if (const syntax::Function *function =
          follow(cursor.file, symbol).getFunction();
      function && !lead.is("def"))
    return *function;
  const Word *word =
      lead.is(".") ? frontend::findMember(name) : frontend::findWord(name);
  if (!symbol && word && word->parameters)
    return *word;
  return std::nullopt;
}

std::optional<Typing::OpenCall> Typing::findCall() const {
  size_t commas = 0;
  StringRef keyword;
  int depth = 0;
  for (size_t i = statement.size(); i-- > 0;) {
    // A bracket that is open has been marked as invalid.
    StringRef text = statement[i].range.getText();
    if (text == ")" || text == "]") {
      ++depth;
    } else if ((text == "(" || text == "[") && depth > 0) {
      --depth;
    } else if (text == "(" || text == "[") {
      if (std::optional<Callee> callee =
              text == "(" ? findCallee(statement.take_front(i)) : std::nullopt)
        return OpenCall{std::move(*callee), commas, keyword};
      commas = 0;
      keyword = "";
    } else if (depth == 0 && text == ",") {
      ++commas;
    } else if (depth == 0 && commas == 0 && text == "=" && i > 0) {
      keyword = statement[i - 1].range.getText();
    }
  }
  return std::nullopt;
}

json::Value helpWithSignature(const Cursor &cursor) {
  Typing typing(cursor);
  std::optional<Typing::OpenCall> call = typing.findCall();
  if (!call)
    return nullptr;
  json::Array parameters;
  std::optional<size_t> active;
  bool isPastStar = false;
  auto countUnits = [](StringRef text) {
    SmallVector<UTF16> units;
    convertUTF8ToUTF16String(text, units);
    return units.size();
  };
  size_t start = countUnits(call->callee.name) + 1;
  for (const std::string &written :
       call->callee.parameters.value_or(std::vector<std::string>())) {
    StringRef name = getParameterName(written);
    bool takesIt = name.starts_with("*")
                       ? name != "*" && call->position >= parameters.size()
                       : !isPastStar && call->position == parameters.size();
    if (call->keyword.empty() ? takesIt : call->keyword == name)
      active = parameters.size();
    isPastStar |= name.starts_with("*");
    size_t end = start + countUnits(written);
    parameters.push_back(json::Object{{"label", json::Array{start, end}}});
    start = end + StringRef(", ").size();
  }
  size_t count = parameters.size();
  json::Object signature{
      {"label", call->callee.formatLabel()},
      {"documentation", protocol::MarkupContent{protocol::MarkupKind::Markdown,
                                                call->callee.summary}},
      {"parameters", std::move(parameters)}};
  return json::Object{{"signatures", json::Array{std::move(signature)}},
                      {"activeSignature", 0},
                      {"activeParameter", active.value_or(count)}};
}

namespace {

class Completer {
public:
  Completer(const Workspace &workspace, const Cursor &cursor)
      : workspace(workspace), cursor(cursor), typing(cursor) {}

  protocol::CompletionList run();

private:
  /// An editor lists them in the order in which they are added.
  protocol::CompletionItem &add(StringRef label, CompletionItemKind kind) {
    return list.items.emplace_back(json::fixUTF8(label), kind,
                                   formatv("{0:d5}", list.items.size()).str());
  }
  protocol::CompletionItem &
  add(StringRef label, const Callee &callee,
      CompletionItemKind kind = CompletionItemKind::Function) {
    protocol::CompletionItem &item = add(label, kind);
    item.detail = callee.formatLabel();
    item.documentation = {protocol::MarkupKind::Markdown, callee.summary};
    return item;
  }
  void addSymbol(const File &file, const Symbol &symbol);
  void addModules(ArrayRef<Token> path);
  void addExports(SourceRange path);
  void addMembers(const Token &owner);
  void addNames();

  const Workspace &workspace;
  const Cursor &cursor;
  Typing typing;
  protocol::CompletionList list;
};

} // namespace

void Completer::addSymbol(const File &file, const Symbol &symbol) {
  if (const syntax::Function *function = follow(file, &symbol).getFunction())
    add(symbol.name.getText(), *function);
  else
    add(symbol.name.getText(), symbol.owner ? CompletionItemKind::Variable
                                            : CompletionItemKind::Constant);
}

void Completer::addModules(ArrayRef<Token> path) {
  if (!path.empty() && path.front().range.getText() == "std") {
    for (const frontend::LibraryModule &module : frontend::getLibraryModules())
      add(module.name, CompletionItemKind::Module).detail =
          module.docstring.split('\n').first;
    return;
  }
  if (path.empty())
    add("std", CompletionItemKind::Module);
  std::vector<std::string> folders = workspace.getOptions().includePaths;
  folders.push_back(sys::path::parent_path(cursor.file.source.getName()).str());
  for (std::string &folder : folders) {
    for (const Token &token : path)
      folder += token.is(".") ? "" : "/" + token.range.getText().str();
    std::error_code error;
    for (sys::fs::directory_iterator entry(folder, error), end; entry != end;
         entry.increment(error))
      if (entry->path().ends_with(".tile") &&
          entry->path() != cursor.file.source.getName())
        add(sys::path::stem(entry->path()), CompletionItemKind::Module);
  }
}

void Completer::addExports(SourceRange path) {
  auto source = driver::Source::fromDraft(
      cursor.file.source.getName(),
      ("from " + path.getText() + " import _").str(), workspace.getOptions());
  const std::deque<File> &files = source.getProgram().getModules().getFiles();
  if (files.size() < 2)
    return;
  for (const Symbol *symbol : files[1].resolveNames().listOwn(nullptr))
    if (!symbol->name.getText().starts_with("_") &&
        symbol->kind != Symbol::Kind::Import)
      addSymbol(files[1], *symbol);
}

void Completer::addMembers(const Token &owner) {
  const Symbol *symbol =
      owner.is(Token::Kind::Name) ? typing.lookUp(owner) : nullptr;
  const Observation *value = symbol ? findLastValue(cursor, *symbol) : nullptr;
  for (const Word &word : frontend::getGlossary())
    if (word.isMember() &&
        (!value || value->isSpan == (word.kind == Word::Kind::SpanMember)))
      add(word.name, word,
          word.parameters ? CompletionItemKind::Method
                          : CompletionItemKind::Property);
}

void Completer::addNames() {
  ArrayRef<Token> tokens = typing.getTokens();
  const syntax::Function *scope = typing.findScope();
  const syntax::Names &names = cursor.getNames();
  for (const Symbol *symbol : names.listVisible(scope))
    if (!symbol->name.contains(cursor.offset))
      addSymbol(cursor.file, *symbol);
  if (std::optional<Typing::OpenCall> call = typing.findCall();
      call && (tokens.back().is(",") || tokens.back().range.getText() == "("))
    for (const std::string &written :
         call->callee.parameters.value_or(std::vector<std::string>()))
      if (StringRef(written).contains('='))
        add((getParameterName(written) + "=").str(), CompletionItemKind::Field);
  for (const Word &word : frontend::getGlossary())
    if (!word.isMember() && !names.lookUp(word.name, scope))
      add(word.name, word,
          word.parameters ? CompletionItemKind::Function
                          : CompletionItemKind::Constant);
  for (StringRef keyword :
       split("and as assert break continue def elif else False for from if "
             "import in is lambda None not or pass return True while",
             ' '))
    add(keyword, CompletionItemKind::Keyword);
  for (const frontend::LibraryModule &module : frontend::getLibraryModules())
    for (const syntax::Function *function : module.functions)
      if (StringRef name = function->name.getText();
          scope && !names.lookUp(name, scope) && !frontend::findWord(name)) {
        protocol::CompletionItem &item = add(name, *function);
        item.detail = formatv("std.{0}.{1}", module.name, item.detail);
        item.additionalTextEdits = {makeImport(cursor, module.name, name)};
      }
}

protocol::CompletionList Completer::run() {
  ArrayRef<Token> tokens = typing.getTokens();
  if (typing.isInText() ||
      (!tokens.empty() && tokens.back().is(Token::Kind::Number) &&
       tokens.back().range.end == cursor.offset))
    return {};
  if (!tokens.empty() && tokens.front().is("from")) {
    ArrayRef<Token> path = tokens.drop_front().take_until(
        [](const Token &token) { return token.is("import"); });
    if (!path.empty() && path.end() != tokens.end())
      addExports(path.front().range.through(path.back().range));
    else if (path.empty() || path.back().is("."))
      addModules(path);
    else
      add("import", CompletionItemKind::Keyword);
  } else if (tokens.size() == 1 && tokens.front().is("@")) {
    add("kernel", CompletionItemKind::Keyword);
    add("gradient", CompletionItemKind::Keyword);
  } else if (tokens.size() > 1 && tokens.back().is(".")) {
    addMembers(tokens.drop_back().back());
  } else if (tokens.size() != 1 || !tokens.front().is("def")) {
    addNames();
  }
  return std::move(list);
}

json::Value complete(const Workspace &workspace, const Cursor &cursor) {
  return Completer(workspace, cursor).run();
}

} // namespace tilec::lsp
