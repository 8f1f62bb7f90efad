#include "tools/tilec/lsp/Definitions.h"

using namespace llvm;

namespace tilec::lsp {

using syntax::Occurrence;
using syntax::Symbol;

/// What the import `symbol` names in its file; nothing if that is faulty.
static Definition findImported(const File &file, const Symbol &symbol) {
  auto found = file.imports.find(cast<syntax::ImportStmt>(symbol.statement));
  const File *source = found == file.imports.end() ? nullptr : found->second;
  if (!source)
    return {};
  return {source, source->resolveNames().lookUp(
                      symbol.getItem()->name.getText(), nullptr)};
}

Definition follow(const File &file, const Symbol *symbol, bool passesAliases) {
  Definition definition{&file, symbol};
  // Files may import each other in a circle, though that is an error.
  for (unsigned depth = 0; definition && depth < limits::kDepth; ++depth) {
    const syntax::ImportStmt::Item *item = definition.symbol->getItem();
    if (!item || (item->name != item->alias && !passesAliases))
      break;
    Definition next = findImported(*definition.file, *definition.symbol);
    if (!next)
      break;
    definition = next;
  }
  return definition;
}

Definition findDefinition(const File &file, const Occurrence &use,
                          bool passesAliases) {
  if (!use.symbol || use.kind == Occurrence::Kind::Name)
    return follow(file, use.symbol, passesAliases);
  if (use.kind == Occurrence::Kind::Imported) {
    // The alias may be a name that something else has set first.
    const syntax::ImportStmt::Item *item = use.symbol->getItem();
    Definition imported = item && item->name == use.range
                              ? findImported(file, *use.symbol)
                              : Definition();
    return imported ? follow(*imported.file, imported.symbol, passesAliases)
                    : imported;
  }
  Definition callee = follow(file, use.symbol);
  const syntax::Function *function = callee.getFunction();
  const Symbol *parameter =
      function
          ? callee.file->resolveNames().lookUp(use.range.getText(), function)
          : nullptr;
  if (!parameter ||
      (parameter->kind != Symbol::Kind::Parameter &&
       parameter->kind != Symbol::Kind::Implied) ||
      parameter->owner != function)
    return {};
  return {callee.file, parameter};
}

std::string formatParameter(const syntax::Function::Parameter &parameter) {
  const syntax::Expr *last =
      parameter.defaultValue ? parameter.defaultValue : parameter.annotation;
  SmallVector<StringRef> words;
  SplitString(
      (last ? parameter.name.through(last->range) : parameter.name).getText(),
      words);
  return join(words, " ");
}

StringRef getParameterName(StringRef written) {
  return written.take_front(written.find_first_of(":= "));
}

Callee::Callee(const syntax::Function &function)
    : name(function.name.getText()), parameters(std::in_place) {
  for (const syntax::Function::Parameter &parameter : function.parameters)
    parameters->push_back(formatParameter(parameter));
  // Indented lines would show as code.
  for (StringRef line : split(syntax::getDocstring(function.body).trim(), '\n'))
    summary += (summary.empty() ? "" : "\n") + line.trim().str();
}

Callee::Callee(const frontend::Word &word)
    : name(word.name), summary(word.summary) {
  if (!word.parameters)
    return;
  parameters.emplace();
  for (StringRef parameter : split(*word.parameters, ", "))
    if (!parameter.empty())
      parameters->push_back(parameter.str());
}

std::string Callee::formatLabel() const {
  return parameters ? name + "(" + join(*parameters, ", ") + ")" : name;
}

protocol::TextEdit makeImport(const Cursor &cursor, StringRef module,
                              StringRef name) {
  const syntax::Block &body = cursor.file.tree.body;
  std::string line = formatv("from std.{0} import {1}", module, name);
  const syntax::Stmt *last =
      syntax::getDocstring(body).empty() ? nullptr : body.front();
  for (const syntax::Stmt *statement : body)
    if (isa<syntax::ImportStmt>(statement))
      last = statement;
  // A file may be indented as a whole.
  StringRef first = cursor.file.source.getLine(
      body.empty()
          ? 1
          : cursor.file.source.getPosition(body.front()->range.begin).line);
  std::string margin = first.take_while(isSpace).str();
  if (!last)
    return {{}, margin + line + "\n\n"};
  // An import may go on over several lines, so the new one goes before it.
  if (isa<syntax::ImportStmt>(last))
    return {cursor.toRange(last->range.getStart()), line + "\n" + margin};
  return {cursor.toRange(last->range.getEnd()), "\n\n" + margin + line};
}

} // namespace tilec::lsp
