#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Rearrange.h"
#include "dialects/tile/TileOps.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::frontend {

using namespace syntax;

const Frame *
Evaluator::runFile(const Module &module, ArrayRef<std::string> opaqueNames,
                   function_ref<const Frame *(const ImportStmt &)> getImport) {
  Activation activation{
      heap.frames.emplace_back(new Frame{nullptr, &module.globals}).get()};
  llvm::SaveAndRestore enter(current, &activation);
  for (StringRef name : opaqueNames)
    activation.frame->variables[name] = {Object()};
  for (const Stmt *statement : module.body) {
    if (const auto *import = dyn_cast<ImportStmt>(statement)) {
      executeImport(*import, getImport(*import));
      continue;
    }
    int64_t opCount = e.getOpCount();
    execute(*statement);
    if (e.getOpCount() == opCount)
      continue;
    e.error(statement->range,
            "outside a function there are only constants, and this would run "
            "at run time; move it into a kernel or a 'def'");
    e.halt();
  }
  return activation.frame;
}

void Evaluator::executeImport(const ImportStmt &statement,
                              const Frame *source) {
  auto isPrivate = [&](StringRef name) {
    return statement.path.front().getText() == "std" && name.starts_with("_");
  };
  for (const ImportStmt::Item &item : statement.items) {
    StringRef name = item.name.getText();
    if (!source) {
      bind(item.alias, {Object()});
      continue;
    }
    if (auto found = source->variables.find(name);
        found != source->variables.end() && !isPrivate(name)) {
      bind(item.alias, found->second);
      continue;
    }
    bind(item.alias, {Object()});
    Report &report = e.error(item.name, "'{}' defines no '{}'",
                             statement.getPathRange(), name);
    auto names = llvm::to_vector(llvm::make_first_range(source->variables));
    llvm::erase_if(names, isPrivate);
    constexpr size_t kMostListed = 20;
    if (StringRef nearest = findNearest(name, names); !nearest.empty())
      report.note({}, "did you mean '{}'?", nearest)
          .replace(item.name, nearest);
    else
      report.note({}, "its names include: {}",
                  llvm::join(ArrayRef(names).take_front(kMostListed), ", "));
  }
}

void Evaluator::execute(const syntax::Block &block) {
  for (const Stmt *statement : block) {
    if (!flow.isReachable() || e.isHalted())
      return;
    execute(*statement);
  }
}

void Evaluator::execute(const Stmt &statement) {
  Descent descent(*this, statement.range);
  if (e.isHalted())
    return;
  switch (statement.kind) {
  case Node::Kind::Evaluate: {
    const Expr &value = *cast<EvaluateStmt>(statement).value;
    if (isa<ComparisonExpr>(value))
      e.error(value.range, "this comparison does nothing; write '=' to assign, "
                           "or 'assert' to check");
    else if (!isa<EllipsisExpr>(value))
      evaluate(value);
    return;
  }
  case Node::Kind::Assign: {
    const auto &assignment = cast<AssignStmt>(statement);
    Operand value = evaluate(*assignment.value);
    std::vector<HeldView> views = findViews(statement, assignment.targets);
    for (const Expr *target : assignment.targets)
      assign(*target, value, statement.range);
    for (const HeldView &old : views)
      checkRebinding(statement, old);
    return checkUpdatesAreRead(statement, assignment.targets);
  }
  case Node::Kind::Def: {
    const syntax::Function &function = cast<DefStmt>(statement).function;
    return bind(function.name, {define(function), statement.range});
  }
  case Node::Kind::Update:
    return executeUpdate(cast<UpdateStmt>(statement));
  case Node::Kind::Assert:
    return executeAssert(cast<AssertStmt>(statement));
  case Node::Kind::Jump:
    return executeJump(cast<JumpStmt>(statement));
  case Node::Kind::If:
    return executeIf(cast<IfStmt>(statement));
  case Node::Kind::While:
    return executeWhile(cast<WhileStmt>(statement));
  case Node::Kind::Invalid:
    for (SourceRange name : cast<InvalidStmt>(statement).declared)
      current->frame->variables[name.getText()] = {Object()};
    return;
  default:
    return executeFor(cast<ForStmt>(statement));
  }
}

void Evaluator::bind(SourceRange name, Variable variable) {
  e.charge(1);
  if (current->hostNames.contains(name.getText())) {
    e.error(name,
            "'{}' is set outside this 'grid' loop, and its work items cannot "
            "rebind it; "
            "use a new name, or pass results through a tensor",
            name);
    return;
  }
  // Messages call a span or a scratch by the first name that it is given.
  if (const auto *view = variable.object.as<View>();
      view && view->name.getText().ends_with(")")) {
    View named = *view;
    named.name = name;
    variable.object = named;
  }
  if (const auto *span = variable.object.as<Span>();
      span && span->axis.bounds.size() == 1 &&
      span->axis.bounds.front().name.getText().ends_with(")")) {
    Span named = *span;
    named.axis.bounds.front().name = name;
    variable.object = named;
  }
  e.observe(name, variable.object);
  current->frame->variables[name.getText()] = std::move(variable);
}

const NameExpr *Evaluator::findUpdatedTile(const Expr &target) const {
  const auto *part = dyn_cast<SubscriptExpr>(&target);
  const auto *name = part ? dyn_cast<NameExpr>(part->base) : nullptr;
  if (!name)
    return nullptr;
  auto found = current->frame->variables.find(name->name);
  const Tile *tile = found == current->frame->variables.end()
                         ? nullptr
                         : found->second.object.as<Tile>();
  return tile && tile->getRank() > 0 ? name : nullptr;
}

void Evaluator::updateTile(
    const Expr &target, SourceRange statement,
    function_ref<Operand(function_ref<Operand()>)> getPart) {
  const NameExpr &name = *findUpdatedTile(target);
  Operand base = evaluate(name);
  Object updated;
  if (FailureOr<std::vector<Index>> indices =
          evaluateIndices(cast<SubscriptExpr>(target));
      succeeded(indices)) {
    Operand part = getPart(
        [&] { return Operand(subscript(e, base, *indices), target.range); });
    e.site = target.range;
    if (!part.isUnknown())
      updated = replacePart(e, base, *indices, part);
  }
  bind(name.getNameRange(), {updated, statement});
}

void Evaluator::assign(const Expr &target, const Operand &value,
                       SourceRange statement) {
  if (const auto *name = dyn_cast<NameExpr>(&target))
    return bind(name->getNameRange(), {value, statement});
  if (findUpdatedTile(target))
    return updateTile(target, statement, [&](auto) { return value; });
  if (isa<SubscriptExpr>(target)) {
    FailureOr<Place> place = evaluatePlace(target, /*isTarget=*/true);
    if (succeeded(place))
      (void)store(e, std::move(*place), value);
    return;
  }
  const std::vector<const Expr *> &targets = cast<TupleExpr>(target).members;
  const auto *tuple = value.as<Tuple>();
  if (!value.isUnknown() && (!tuple || tuple->get().size() != targets.size())) {
    e.error(target.range, "these {} need a tuple of as many, but '{}' gives {}",
            countOf(targets.size(), "target"), value.range, describe(value));
    tuple = nullptr;
  }
  for (auto [position, member] : llvm::enumerate(targets))
    assign(*member, {tuple ? tuple->get()[position] : Object(), value.range},
           statement);
}

void Evaluator::executeUpdate(const UpdateStmt &statement) {
  const Expr &target = *statement.target;
  if (findUpdatedTile(target)) {
    updateTile(target, statement.range, [&](function_ref<Operand()> getOld) {
      Operand old = getOld(), value = evaluate(*statement.value);
      e.site = statement.range;
      return Operand(applyBinary(e, statement.op, old, value), statement.range);
    });
    return checkUpdatesAreRead(statement, &target);
  }
  FailureOr<Place> place = isa<NameExpr>(target)
                               ? FailureOr<Place>()
                               : evaluatePlace(target, /*isTarget=*/true);
  Operand old(succeeded(place) ? load(e, *place) : Object(), target.range);
  if (isa<NameExpr>(target))
    old = evaluate(target);
  Operand value = evaluate(*statement.value);
  e.site = statement.range;
  Operand updated(applyBinary(e, statement.op, old, value), statement.range);
  if (succeeded(place)) {
    (void)store(e, std::move(*place), updated);
  } else if (const auto *name = dyn_cast<NameExpr>(&target)) {
    std::vector<HeldView> views = findViews(statement, &target);
    assign(target, updated, statement.range);
    for (const HeldView &held : views)
      checkRebinding(statement, held);
    if (statement.op == Operator::Add || statement.op == Operator::Subtract)
      current->frame->variables[name->name].addend = value.range;
  }
}

void Evaluator::executeAssert(const AssertStmt &statement) {
  Object condition = evaluateCondition(*statement.condition);
  if (condition.isUnknown() || (condition.is<bool>() && *condition.as<bool>()))
    return;
  std::string message = statement.condition->range.abbreviate();
  if (statement.message) {
    Operand given = evaluate(*statement.message);
    if (given.is<String>())
      message = formatConstant(given);
    else if (!given.isUnknown())
      e.error(given.range, "the message of an 'assert' is a string; to show a "
                           "value, 'print' it");
  }
  e.site = statement.range;
  // `assert False` says that a branch is never taken.
  Operation *owner = e.builder.getInsertionBlock()->getParentOp();
  if (isa<LiteralExpr>(statement.condition) && owner &&
      (isa<scf::IfOp>(owner) || owner->getParentOfType<scf::IfOp>()))
    condition = Tile{e.createBool(false), ElementType::Bool};
  if (const auto *tile = condition.as<Tile>()) {
    e.create<tile::AssertOp>(tile->value, "assertion failed: " + message);
    return;
  }
  e.error(statement.range, "assertion failed: {}", message).isFailedAssert =
      true;
  // Nothing later is reported. A loop or a called kernel may yet be built
  // again.
  if (isa_and_present<FunctionOpInterface>(owner))
    e.halt();
}

void Evaluator::executeJump(const JumpStmt &statement) {
  if (statement.to == JumpStmt::To::Continue)
    return flow.jump(*current->loops.back().next);
  if (statement.to == JumpStmt::To::Break) {
    if (const Label *exit = current->loops.back().exit)
      return flow.jump(*exit);
    e.error(statement.range,
            "the work items of a grid run at once, so one cannot stop the "
            "others; write 'continue' to end this one");
    return flow.jump(*current->loops.back().next);
  }
  Operand value =
      statement.value ? evaluate(*statement.value) : Operand(None{}, {});
  value.range = statement.range;
  if (current->definition->isKernel && !value.is<None>() && !value.isUnknown())
    e.error(statement.range,
            "a kernel returns no value; store its results in 'Out' parameters");
  if (llvm::all_of(current->loops, [](LoopLabels loop) { return loop.exit; }))
    return flow.jump(*current->end, current->definition->isKernel
                                        ? Operand(None{}, {})
                                        : value);
  e.error(statement.range,
          "a work item cannot return from the code around its grid; write "
          "'continue' to end the item");
  flow.jump(*current->loops.back().next);
}

/// Stands in for a statement whose course depends on something unknown.
void Evaluator::forget(const Compound &statement) {
  e.charge(std::ssize(statement.assigned));
  for (StringRef name : listRebound(statement))
    if (!current->hostNames.contains(name))
      current->frame->variables[name] = {Object()};
}

void Evaluator::executeIf(const IfStmt &statement) {
  Label end = getLabel(statement);
  Flow::Mark start = flow.mark();
  bool hasForked = false;
  for (const IfStmt::Branch &branch : statement.branches) {
    Object condition =
        branch.condition ? evaluateCondition(*branch.condition) : true;
    if (condition.isUnknown()) {
      forget(statement);
      current->isUncertain |= statement.hasJump;
      // An unbound constant may make what follows dead, and so not to be
      // checked.
      if (statement.hasJump && e.reporter.size() == 0)
        e.halt();
      break;
    }
    if (const auto *truth = condition.as<bool>()) {
      if (!*truth)
        continue;
      execute(branch.body);
      break;
    }
    hasForked = true;
    std::vector<Variable> before = flow.snapshot(end);
    e.site = branch.condition->range;
    mlir::Block *otherwise = flow.fork(condition.as<Tile>()->value);
    execute(branch.body);
    flow.jump(end);
    flow.restore(end, before);
    flow.resume(otherwise);
  }
  if (!hasForked)
    return;
  flow.jump(end);
  flow.join(end, start);
}

} // namespace tilec::frontend
