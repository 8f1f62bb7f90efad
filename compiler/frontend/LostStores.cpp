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
  return object.is<View>() && tile::getStorage(object.as<View>()->memory) ==
                                  tile::getStorage(memory);
}

static bool isWritten(Value memory) {
  return llvm::any_of(
      tile::listViews(tile::getStorage(memory)), [](Value view) {
        return llvm::any_of(view.getUsers(),
                            llvm::IsaPred<tile::StoreOp, tile::AtomicOp>);
      });
}

/// Each question about a function's text walks all of it.
static void chargeForWalk(Emitter &e, const syntax::Function &function) {
  int64_t nodes = 0;
  walk(function.body, [&](const syntax::Node &) { ++nodes; });
  e.charge(nodes / 32);
}

/// Whether `callee` may store to the argument at `position` of `call`.
static bool mayStoreTo(const Object &callee, const syntax::CallExpr &call,
                       size_t position) {
  if (const auto *builtin = callee.as<const Builtin *>())
    return position == 0 && (*builtin)->takesPlace() &&
           (*builtin)->name != "load" && (*builtin)->name != "wait";
  const auto *function = callee.as<Function>();
  if (!function || !(*function)->signature)
    return true;
  const Signature &kernel = *(*function)->signature;
  SourceRange keyword = call.arguments[position].keyword;
  size_t index = keyword ? kernel.find(keyword.getText()) : position;
  return index >= kernel.parameters.size() ||
         kernel.parameters[index].isWritable();
}

void Evaluator::checkOutputsAreStored() {
  const syntax::Function &kernel = *current->definition;
  auto mayStore = [&](const syntax::CallExpr &call, size_t position) {
    const auto *name = dyn_cast<syntax::NameExpr>(call.callee);
    return !name || kernel.locals.contains(name->name) ||
           mayStoreTo(lookUp(name->name).value_or(Object()), call, position);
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
Evaluator::findViews(const syntax::Stmt &statement,
                     ArrayRef<const syntax::Expr *> targets) const {
  std::vector<HeldView> views;
  for (const syntax::Expr *target : flatten(targets)) {
    const auto *name = dyn_cast<syntax::NameExpr>(target);
    if (!name)
      continue;
    auto held = current->frame->variables.find(name->name);
    auto asked = rebindings.find({&statement, name->name});
    if (held != current->frame->variables.end() &&
        held->second.object.is<View>())
      views.emplace_back(name->name, *held->second.object.as<View>());
    // A loop's body is built again once the view turns out to become a tile.
    else if (asked != rebindings.end() && asked->second)
      views.emplace_back(name->name, *asked->second);
  }
  return views;
}

void Evaluator::checkUpdatesAreRead(const syntax::Stmt &statement,
                                    ArrayRef<const syntax::Expr *> targets) {
  for (const syntax::Expr *target : flatten(targets)) {
    const syntax::NameExpr *name = findUpdatedTile(*target);
    if (!name || !checkedUpdates.insert(target).second)
      continue;
    chargeForWalk(e, *current->definition);
    if (!isReadAfter(*current->definition, statement, name->name))
      e.error(statement.range,
              "this only gives '{}' a new tile, which is never read",
              name->name)
          .note({},
                "no other name and no tensor changes with it; return '{}', or "
                "store it",
                name->name);
  }
}

/// Whether host code has let go of a parameter whose caller expects results
/// in it.
bool Evaluator::hasDroppedResult(const HeldView &old) const {
  const auto &[name, view] = old;
  int index = current->signature ? current->signature->find(name) : -1;
  if (index < 0 || e.isOnDevice || !view.isWritable || !view.memory)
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
  auto [known, isNew] = rebindings.try_emplace({&statement, name});
  if (isNew) {
    chargeForWalk(e, *current->definition);
    // Only what outlives the IR is kept.
    if (!isReadAfter(*current->definition, statement, name))
      known->second =
          View{nullptr, view.type, view.isWritable, view.name, {}, {}};
  }
  if (!known->second)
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
