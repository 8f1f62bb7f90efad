#include "compiler/syntax/Lexer.h"
#include "tools/tilec/lsp/Definitions.h"
#include "tools/tilec/lsp/Features.h"

using namespace llvm;

namespace tilec::lsp {

using syntax::Occurrence;
using syntax::Symbol;

static Definition findDefinition(const Cursor &cursor, bool passesAliases) {
  const Occurrence *use = cursor.getNames().findOccurrence(cursor.offset);
  return use ? findDefinition(cursor.file, *use, passesAliases) : Definition();
}

json::Value goToDefinition(const Workspace &workspace, const Cursor &cursor) {
  SourceRange target;
  if (Definition definition = findDefinition(cursor, /*passesAliases=*/true))
    target = definition.symbol->name;
  for (auto [statement, file] : cursor.file.imports)
    if (file && statement->getPathRange().contains(cursor.offset))
      target = {&file->source, 0, 0};
  return workspace.locate(cursor.document, cursor.unit, target);
}

namespace {

/// One definition, which every document that imports it has a copy of.
class Target {
public:
  explicit Target(const Definition &definition)
      : name(definition.symbol->name) {}

  bool is(const Definition &other) const {
    if (!other)
      return false;
    SourceRange otherName = other.symbol->name;
    return otherName.begin == name.begin &&
           otherName.getText() == name.getText() &&
           frontend::getRealPath(otherName.file->getName()) ==
               frontend::getRealPath(name.file->getName());
  }

  /// Calls `visit` for each document that uses it, with those uses.
  void findUses(Workspace &workspace, const Cursor &cursor,
                function_ref<void(const Cursor &, ArrayRef<const Occurrence *>)>
                    visit) const {
    workspace.search(
        name.getText(), {name.file->getName(), cursor.file.source.getName()},
        [&](Document &document) {
          std::optional<Cursor> start = findCursor(document, {});
          if (!start)
            return;
          std::vector<const Occurrence *> uses;
          for (const Occurrence &use : start->getNames().getOccurrences())
            if (use.range.getText() == name.getText() &&
                is(findDefinition(start->file, use, /*passesAliases=*/false)))
              uses.push_back(&use);
          if (!uses.empty())
            visit(*start, uses);
        });
  }

private:
  SourceRange name;
};

} // namespace

json::Value listReferences(Workspace &workspace, const Cursor &cursor,
                           bool includesDefinition) {
  json::Array places;
  if (Definition definition = findDefinition(cursor, /*passesAliases=*/false))
    Target(definition)
        .findUses(workspace, cursor,
                  [&](const Cursor &other, ArrayRef<const Occurrence *> uses) {
                    for (const Occurrence *use : uses)
                      if (includesDefinition ||
                          use->range != findDefinition(other.file, *use,
                                                       /*passesAliases=*/false)
                                            .symbol->name)
                        places.push_back(Place{other.document.uri,
                                               other.toRange(use->range)});
                  });
  return places;
}

static Definition findRenamed(const Cursor &cursor) {
  Definition definition = findDefinition(cursor, /*passesAliases=*/false);
  if (!definition)
    throw Error("only a name that the program defines can be renamed");
  if (isInLibrary(definition.file->source.getName()))
    throw Error("this name is the standard library's; import it with 'as' to "
                "give it another");
  return definition;
}

json::Value prepareRename(const Cursor &cursor) {
  findRenamed(cursor);
  return cursor.toRange(cursor.getNames().findOccurrence(cursor.offset)->range);
}

static bool isName(StringRef text) {
  syntax::SourceFile file("", text);
  syntax::Reporter reporter;
  syntax::Token first = syntax::tokenize(file, reporter).front();
  return first.is(syntax::Token::Kind::Name) && first.range.getText() == text;
}

/// Throws unless every name in the file would keep its meaning.
static void checkRename(const Cursor &cursor, const Target &target,
                        ArrayRef<const Occurrence *> uses, StringRef name,
                        bool isParameter) {
  const syntax::Names &names = cursor.getNames();
  auto refuse = [&](SourceRange range, StringRef why) {
    throw Error(formatv("{0}:{1}: {2}", range.file->getName(),
                        range.file->getPosition(range.begin).line, why)
                    .str());
  };
  std::string taken = formatv("'{0}' already means something here", name);
  for (const Occurrence *use : uses) {
    if (use->isInvalid)
      refuse(use->range, "mend the syntax error here first");
    if (use->kind == Occurrence::Kind::Name && names.lookUp(name, use->owner))
      refuse(use->range, taken);
  }
  StringRef old = uses.front()->range.getText();
  for (const Occurrence &other : names.getOccurrences()) {
    // An extent is one only as long as nothing else has its name.
    bool isFree = !other.symbol || other.symbol->kind == Symbol::Kind::Implied;
    const syntax::Function *scope = other.symbol ? nullptr : other.owner;
    if (other.kind == Occurrence::Kind::Name && isFree &&
        other.range.getText() == name &&
        target.is(follow(cursor.file, names.lookUp(old, scope),
                         /*passesAliases=*/false)))
      refuse(other.range, taken);
    if (isParameter && other.kind == Occurrence::Kind::Keyword &&
        other.range.getText() == old &&
        (other.symbol ? !follow(cursor.file, other.symbol).getFunction()
                      : !isa<syntax::NameExpr>(other.context)))
      refuse(other.range, "this keyword may be that parameter's, but what is "
                          "called here is known only at compile time");
  }
}

/// Where a `# tilec:` comment gives `symbol` a value; null if none does.
static SourceRange findSetting(const Cursor &cursor, const Symbol &symbol) {
  for (const Signature *kernel : cursor.unit.listKernels())
    for (const NamedValue &value : cursor.unit.readSettings(*kernel).values)
      if (&cursor.unit.getDefinition(*kernel) == symbol.owner &&
          StringRef(value.name) == symbol.name.getText()) {
        uint32_t begin =
            value.name.data() - cursor.document.text.getText().data();
        return {&cursor.file.source, begin,
                begin + static_cast<uint32_t>(value.name.size())};
      }
  return {};
}

json::Value rename(Workspace &workspace, const Cursor &cursor, StringRef name) {
  Definition definition = findRenamed(cursor);
  const frontend::Word *word = frontend::findWord(name);
  if (!isName(name) || (word && word->kind != frontend::Word::Kind::Function))
    throw Error(formatv("'{0}' cannot be a name", name).str());
  protocol::WorkspaceEdit edit;
  Target target(definition);
  if (name != definition.symbol->name.getText())
    target.findUses(
        workspace, cursor,
        [&](const Cursor &other, ArrayRef<const Occurrence *> uses) {
          checkRename(other, target, uses, name,
                      definition.symbol->kind == Symbol::Kind::Parameter);
          if (SourceRange setting =
                  findSetting(other, *findDefinition(other.file, *uses.front(),
                                                     /*passesAliases=*/false)
                                          .symbol))
            edit.changes[other.document.uri].push_back(
                {other.toRange(setting), name.str()});
          for (const Occurrence *use : uses)
            edit.changes[other.document.uri].push_back(
                {other.toRange(use->range), name.str()});
        });
  return edit;
}

static std::vector<protocol::DocumentSymbol>
outline(const Cursor &cursor, const syntax::Function *owner) {
  std::vector<protocol::DocumentSymbol> entries;
  for (const Symbol *symbol : cursor.getNames().listOwn(owner)) {
    protocol::Range name = cursor.toRange(symbol->name);
    if (const syntax::Function *function = symbol->getFunction()) {
      protocol::DocumentSymbol &entry = entries.emplace_back(
          symbol->name.getText(), protocol::SymbolKind::Function,
          cursor.toRange(function->extent), name);
      entry.detail = function->isKernel ? "kernel" : "";
      entry.children = outline(cursor, function);
    } else if (!owner && symbol->kind == Symbol::Kind::Variable) {
      entries.emplace_back(symbol->name.getText(),
                           protocol::SymbolKind::Constant, name, name);
    }
  }
  return entries;
}

json::Value outline(const Cursor &cursor) { return outline(cursor, nullptr); }

} // namespace tilec::lsp
