/// Code that looks as if it stores to a tensor, or should, and does not.

#include "compiler/frontend/Evaluator.h"
#include "compiler/syntax/Uses.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

using syntax::AssignStmt;
using syntax::UpdateStmt;

static bool holdsViewOf(const Object &object, Value memory) {
  if (const auto *tuple = object.as<Tuple>())
    return llvm::any_of(tuple->get(), [&](const Object &member) {
      return holdsViewOf(member, memory);
    });
  return object.is<View>() && object.as<View>()->memory == memory;
}

static bool isWritten(Value memory) {
  return llvm::any_of(memory.getUsers(),
                      llvm::IsaPred<tile::StoreOp, tile::AtomicOp>);
}

/// Each question about a function's text walks all of it.
static void chargeForWalk(Emitter &e, const syntax::Function &function) {
  int64_t nodes = 0;
  walk(function.body, [&](const syntax::Node &) { ++nodes; });
  e.charge(nodes / 32);
}

void Evaluator::checkOutputsAreStored() {
  const syntax::Function &kernel = *current->definition;
  auto mayStore = [&](const syntax::Expr &callee) {
    const auto *name = dyn_cast<syntax::NameExpr>(&callee);
    if (!name)
      return true;
    // Of the built-in functions, only those that take a place store.
    Object function = kernel.locals.contains(name->name)
                          ? Object()
                          : lookUp(name->name).value_or(Object());
    const auto *builtin = function.as<const Builtin *>();
    return !builtin || ((*builtin)->takesPlace() && name->name != "load" &&
                        name->name != "wait");
  };
  for (auto [parameter, written] :
       llvm::zip(current->signature->parameters, kernel.parameters)) {
    if (parameter.kind != Parameter::Kind::Out)
      continue;
    chargeForWalk(e, kernel);
    if (!isStoredOrPassed(kernel, parameter.name, mayStore))
      e.error(written.name,
              "'{0}' is an 'Out', but nothing stores to it; write "
              "'{0}[...] = ...' in a 'grid' loop, or pass it to a kernel that "
              "does",
              parameter.name);
  }
}

std::vector<Evaluator::HeldView>
Evaluator::findViews(ArrayRef<const syntax::Expr *> targets) const {
  std::vector<HeldView> views;
  for (const syntax::Expr *target : targets) {
    if (const auto *tuple = dyn_cast<syntax::TupleExpr>(target))
      llvm::append_range(views, findViews(tuple->members));
    const auto *name = dyn_cast<syntax::NameExpr>(target);
    auto found = name ? current->frame->variables.find(name->name)
                      : current->frame->variables.end();
    if (found != current->frame->variables.end() &&
        found->second.object.is<View>())
      views.emplace_back(name->name, *found->second.object.as<View>());
  }
  return views;
}

/// Whether host code has let go of a parameter whose caller expects results
/// in it.
bool Evaluator::hasDroppedResult(const HeldView &old) const {
  const auto &[name, view] = old;
  int index = current->signature ? current->signature->find(name) : -1;
  if (index < 0 || e.isOnDevice || !view.isWritable)
    return false;
  bool isOut =
      current->signature->parameters[index].kind == Parameter::Kind::Out;
  return (isOut || !isWritten(view.memory)) &&
         llvm::none_of(current->frame->variables, [&](const auto &variable) {
           return holdsViewOf(variable.second.object, view.memory);
         });
}

void Evaluator::checkRebinding(const syntax::Stmt &statement,
                               const HeldView &old) {
  const auto &[name, view] = old;
  const Object &value = current->frame->variables.at(name).object;
  if (value.isUnknown() || name == "_" || current->hostNames.contains(name))
    return;
  if (hasDroppedResult(old)) {
    e.error(statement.range,
            "this rebinds '{0}', and stores nothing to the caller's tensor",
            name)
        .note({}, "pass '{}' to the kernel that computes it, or use a new name",
              name);
    return;
  }
  // To point a name at another view is no attempt to store.
  const auto *assignment = dyn_cast<AssignStmt>(&statement);
  if (assignment &&
      (!view.isWritable || (value.is<View>() && value.as<View>()->isWritable &&
                            !isa<syntax::CallExpr>(assignment->value))))
    return;
  auto [known, isNew] = readRebindings.try_emplace({&statement, name});
  if (isNew) {
    chargeForWalk(e, *current->definition);
    known->second = isReadAfter(*current->definition, statement, name);
  }
  if (known->second)
    return;
  Report &report = e.error(statement.range,
                           "this only rebinds '{}', which is never read again, "
                           "and stores nothing to '{}'",
                           name, view.name);
  if (!e.isOnDevice)
    report.note({}, "pass '{}' to the kernel that computes it", name);
  else
    report.note({}, "to store, write '{}[...] {}= ...'", name,
                assignment ? "" : getSpelling(cast<UpdateStmt>(statement).op));
}

} // namespace tilec::frontend
