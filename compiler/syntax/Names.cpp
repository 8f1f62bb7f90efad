#include "compiler/syntax/Names.h"

#include "compiler/syntax/Uses.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace tilec::syntax {

const Function *Symbol::getFunction() const {
  return kind == Kind::Function ? syntax::getFunction(*statement) : nullptr;
}

const ImportStmt::Item *Symbol::getItem() const {
  if (kind != Kind::Import)
    return nullptr;
  return &*std::ranges::find(cast<ImportStmt>(statement)->items, name,
                             &ImportStmt::Item::alias);
}

class Names::Resolver {
public:
  Resolver(Names &names, function_ref<bool(StringRef)> isBuiltInValue)
      : names(names), isBuiltInValue(isBuiltInValue) {}

  void resolve(const Block &block) {
    for (const Stmt *statement : block)
      declare(*statement);
    for (const Stmt *statement : block)
      visit(*statement);
  }

private:
  void add(Symbol::Kind kind, SourceRange name,
           const Stmt *statement = nullptr) {
    const Symbol *&symbol = names.scopes[current].symbols[name.getText()];
    if (!symbol)
      symbol = &names.symbols.emplace_back(kind, name, current, statement);
  }
  Occurrence &record(SourceRange name) {
    return names.occurrences.emplace_back(Occurrence::Kind::Name, name,
                                          names.lookUp(name.getText(), current),
                                          current);
  }

  void declare(const Stmt &statement);
  void declareImplied(const Node &node);
  void visit(const Node &node);
  void visitFunction(const Function &function);
  void visitCall(const CallExpr &call);
  void visitAttribute(const AttributeExpr &attribute);
  void visitImport(const ImportStmt &import);

  Names &names;
  function_ref<bool(StringRef)> isBuiltInValue;
  const Function *current = nullptr;
};

void Names::Resolver::declare(const Stmt &statement) {
  using enum Symbol::Kind;
  auto addTargets = [&](ArrayRef<const Expr *> targets) {
    for (const Expr *target : flatten(targets))
      if (const auto *name = dyn_cast<NameExpr>(target))
        add(Variable, name->getNameRange(), &statement);
  };
  TypeSwitch<const Stmt *>(&statement)
      .Case([&](const AssignStmt *each) { addTargets(each->targets); })
      .Case<UpdateStmt, ForStmt>([&](auto *each) { addTargets(each->target); })
      .Case([&](const DefStmt *def) { add(Function, def->function.name, def); })
      .Case([&](const ImportStmt *import) {
        for (const ImportStmt::Item &item : import->items)
          add(Import, item.alias, import);
      })
      .Case([&](const InvalidStmt *invalid) {
        for (SourceRange name : invalid->declared)
          add(Variable, name, invalid);
      });
  if (isa<IfStmt, WhileStmt, ForStmt>(statement))
    forEachPart(statement, [&](const Node &part) {
      if (part.kind >= Node::Kind::Evaluate)
        declare(static_cast<const Stmt &>(part));
    });
}

void Names::Resolver::declareImplied(const Node &node) {
  if (const auto *name = dyn_cast<NameExpr>(&node)) {
    const Symbol *known = names.lookUp(name->name, current);
    bool isSetBefore = known && known->name.begin < current->name.begin;
    if (!isSetBefore && !isBuiltInValue(name->name))
      add(Symbol::Kind::Implied, name->getNameRange());
  } else if (const auto *call = dyn_cast<CallExpr>(&node)) {
    for (const CallExpr::Argument &argument : call->arguments)
      declareImplied(*argument.value);
  } else if (!isa<AttributeExpr, LambdaExpr>(node)) {
    forEachPart(node, [&](const Node &part) { declareImplied(part); });
  }
}

void Names::Resolver::visitFunction(const Function &function) {
  if (function.gradient)
    visit(*function.gradient);
  for (const Function::Parameter &parameter : function.parameters)
    if (parameter.defaultValue)
      visit(*parameter.defaultValue);
  names.scopes[&function].parent = current;
  SaveAndRestore inner(current, &function);
  for (const Function::Parameter &parameter : function.parameters) {
    add(Symbol::Kind::Parameter, parameter.name);
    record(parameter.name);
  }
  // A helper's annotations are ignored.
  SmallVector<const Expr *> annotations;
  for (const Function::Parameter &parameter : function.parameters)
    if (function.isKernel && parameter.annotation)
      annotations.push_back(parameter.annotation);
  auto declareExtents = [&](const Node &node) {
    const auto *tensor = dyn_cast<SubscriptExpr>(&node);
    if (tensor && tensor->base->range.getText() == "list")
      tensor = dyn_cast<SubscriptExpr>(tensor->indices.front());
    if (tensor)
      for (const Expr *index : tensor->indices)
        declareImplied(*index);
  };
  for (const Expr *annotation : annotations) {
    declareExtents(*annotation);
    if (isa<BinaryExpr>(annotation)) // It has a `| None`.
      forEachPart(*annotation, declareExtents);
  }
  for (const Expr *annotation : annotations)
    visit(*annotation);
  resolve(function.body);
}

void Names::Resolver::visitCall(const CallExpr &call) {
  visit(*call.callee);
  const auto *callee = dyn_cast<NameExpr>(call.callee);
  for (const CallExpr::Argument &argument : call.arguments) {
    if (argument.keyword)
      names.occurrences.push_back(
          {Occurrence::Kind::Keyword, argument.keyword,
           callee ? names.lookUp(callee->name, current) : nullptr, current,
           call.callee});
    visit(*argument.value);
  }
}

void Names::Resolver::visitAttribute(const AttributeExpr &attribute) {
  const Expr *root = attribute.base;
  while (const auto *inner = dyn_cast<AttributeExpr>(root))
    root = inner->base;
  if (const auto *name = dyn_cast<NameExpr>(root))
    record(name->getNameRange()).context = &attribute;
  else
    visit(*root);
}

void Names::Resolver::visitImport(const ImportStmt &import) {
  for (const ImportStmt::Item &item : import.items) {
    const Symbol *alias = record(item.alias).symbol;
    if (item.name != item.alias)
      names.occurrences.push_back(
          {Occurrence::Kind::Imported, item.name, alias, current});
  }
}

void Names::Resolver::visit(const Node &node) {
  TypeSwitch<const Node *>(&node)
      .Case([&](const NameExpr *name) { record(name->getNameRange()); })
      .Case([&](const CallExpr *call) { visitCall(*call); })
      .Case([&](const AttributeExpr *each) { visitAttribute(*each); })
      .Case([&](const ImportStmt *import) { visitImport(*import); })
      .Case([&](const LambdaExpr *lambda) { visitFunction(lambda->function); })
      .Case([&](const DefStmt *def) {
        record(def->function.name);
        visitFunction(def->function);
      })
      .Case([&](const InvalidStmt *invalid) {
        for (SourceRange name : invalid->mentioned)
          record(name).isInvalid = true;
      })
      .Default([&](const Node *) {
        forEachPart(node, [&](const Node &part) { visit(part); });
      });
}

Names::Names(const Module &module,
             function_ref<bool(StringRef)> isBuiltInValue) {
  scopes[nullptr] = {};
  Resolver(*this, isBuiltInValue).resolve(module.body);
  std::ranges::sort(occurrences, {},
                    [](const Occurrence &each) { return each.range.begin; });
}

const Occurrence *Names::findOccurrence(uint32_t offset) const {
  auto found = partition_point(occurrences, [&](const Occurrence &each) {
    return each.range.end < offset;
  });
  return found != occurrences.end() && found->range.contains(offset) ? &*found
                                                                     : nullptr;
}

const Function *Names::findFunction(uint32_t offset) const {
  for (const Function *function : reverse(make_first_range(scopes)))
    if (function && function->extent.contains(offset))
      return function;
  return nullptr;
}

const Function *Names::getParent(const Function &function) const {
  return scopes.find(&function)->second.parent;
}

const Symbol *Names::lookUp(StringRef name, const Function *function) const {
  const Scope &scope = scopes.find(function)->second;
  const Symbol *own = scope.symbols.lookup(name);
  return own || !function ? own : lookUp(name, scope.parent);
}

std::vector<const Symbol *> Names::listOwn(const Function *function) const {
  auto own = make_second_range(scopes.find(function)->second.symbols);
  return {own.begin(), own.end()};
}

std::vector<const Symbol *> Names::listVisible(const Function *function) const {
  std::vector<const Symbol *> visible = listOwn(function);
  if (function)
    for (const Symbol *outer : listVisible(getParent(*function)))
      if (lookUp(outer->name.getText(), function) == outer)
        visible.push_back(outer);
  return visible;
}

} // namespace tilec::syntax
