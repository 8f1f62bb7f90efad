#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/LoopBuilder.h"
#include "dialects/tile/TileOps.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::frontend {

using namespace syntax;

static constexpr std::array<StringRef, 4> kOverrides{"warps", "stages",
                                                     "cluster", "persistent"};

static FailureOr<Range> expectGridAxis(Emitter &e, const Operand &axis) {
  if (const auto *range = axis.as<Range>()) {
    if (range->capacity)
      return *range;
    return e.error(
        axis.range,
        "a grid's axis is a count or a 'tiles', not a 'range'; write just "
        "the count");
  }
  FailureOr<Value> count = expectIndex(e, axis, "a grid's count");
  if (failed(count))
    return failure();
  return Range{e.createIndex(0), *count, e.createIndex(1)};
}

static void setOverride(Emitter &e, tile::GridOp grid, StringRef name,
                        const Operand &value) {
  if (value.isUnknown() || value.is<None>())
    return;
  if (name == "persistent") {
    if (FailureOr<bool> flag = expectBool(e, value, name); succeeded(flag))
      grid.setPersistentAttr(BoolAttr::get(grid.getContext(), *flag));
    return;
  }
  FailureOr<int64_t> count = expectInteger(e, value, "an override");
  if (succeeded(count) && *count < 1)
    e.error(value.range,
            "'{}' must be at least 1; leave it out for the compiler's choice",
            name);
  else if (succeeded(count))
    grid->setAttr(name, e.builder.getI64IntegerAttr(*count));
}

/// Checks what the outer grid of a ragged nest does besides running `inner`.
static void checkRagged(Emitter &e, tile::GridOp outer, tile::GridOp inner,
                        SourceRange range) {
  if (inner != outer.getInnerGrid()) {
    e.error(range, "a grid within this one must be its last statement; move "
                   "what follows to a "
                   "grid of its own");
    return;
  }
  DenseSet<Value> written;
  inner.walk([&](tile::AccessOpInterface access) {
    if (isa<tile::StoreOp, tile::AtomicOp>(access))
      written.insert(tile::getStorage(access.getMemory()));
  });
  bool isScalar = true, readsWritten = false;
  for (Operation &statement : llvm::drop_end(*outer.getBody())) {
    statement.walk([&](Operation *op) {
      auto load = dyn_cast<tile::LoadOp>(op);
      readsWritten |=
          load && written.contains(tile::getStorage(load.getMemory()));
      isScalar &= load || op->getNumRegions() > 0 || isMemoryEffectFree(op);
    });
    for (OpResult result : statement.getResults())
      isScalar &= !isa<TensorType>(result.getType()) ||
                  llvm::none_of(result.getUsers(), [&](Operation *user) {
                    return inner->isAncestor(user);
                  });
  }
  if (!isScalar)
    e.error(range, "only scalar assignments may come before the grid within "
                   "this one; move the "
                   "rest into the inner grid");
  else if (readsWritten)
    e.error(range, "this nest of grids writes a tensor that it reads before "
                   "the inner grid; read "
                   "it in the inner grid, or from a copy");
}

void Evaluator::executeGrid(const ForStmt &loop, const CallExpr &call) {
  std::vector<Argument> arguments = evaluateArguments(call.arguments);
  e.site = call.range;
  ParameterList parameters{.isVariadic = true};
  for (StringRef name : kOverrides)
    parameters.entries.push_back({name, /*isRequired=*/false});
  std::vector<const Argument *> matched =
      parameters.match(e, "grid", arguments)
          .value_or(std::vector<const Argument *>(kOverrides.size()));

  // The body is checked even if the axes are faulty.
  std::vector<FailureOr<Range>> axes;
  SmallVector<Value> counts;
  for (const Argument &argument : arguments) {
    if (argument.keyword)
      continue;
    FailureOr<Range> &axis = axes.emplace_back(expectGridAxis(e, argument));
    counts.push_back(succeeded(axis) ? countIterations(e, *axis)
                                     : e.createIndex(0));
  }
  if (axes.empty())
    e.error(call.range,
            "a grid needs an axis; write 'grid(1)' for a single work item");
  if (grids.size() > 1)
    e.error(
        call.range,
        "grids nest only two deep; put these axes in the grid around this one");
  else if (!grids.empty() &&
           e.builder.getInsertionBlock()->getParentOp() != grids.back())
    e.error(
        call.range,
        "a grid within a grid cannot depend on a run-time condition or loop; "
        "give it a count of 0 where it should not run");
  e.site = loop.range;
  auto grid = e.create<tile::GridOp>(counts);
  for (auto [name, value] : llvm::zip(kOverrides, matched))
    if (value)
      setOverride(e, grid, name, *value);

  llvm::SaveAndRestore onDevice(e.isOnDevice, true);
  llvm::SaveAndRestore hostNames(current->hostNames);
  e.charge(std::ssize(loop.assigned) + current->hostNames.size());
  for (StringRef name : loop.assigned) {
    auto found = current->frame->variables.find(name);
    if (name != "_" && found != current->frame->variables.end() &&
        !found->second.object.is<Unreadable>() &&
        !found->second.object.isUnknown())
      current->hostNames.insert(name);
  }

  flow.resume(grid.getBody());
  Flow::Mark start = flow.mark();
  std::vector<Object> iterations;
  for (auto [axis, index, count, argument] :
       llvm::zip(axes, grid.getBody()->getArguments(), counts, arguments))
    iterations.push_back(
        succeeded(axis) ? getIteration(e, *axis, index, count, argument.range)
                        : Object());
  Object item;
  if (iterations.size() == 1 && !isa<TupleExpr>(loop.target))
    item = iterations.front();
  else if (!iterations.empty() &&
           (isa<TupleExpr>(loop.target) ||
            llvm::none_of(iterations, [](const Object &iteration) {
              return iteration.isUnknown();
            })))
    item = Tuple(std::move(iterations));
  assign(*loop.target, {item, call.range}, loop.range);

  Label end{current->frame, {}, loop.range};
  size_t reportCount = e.reporter.size();
  grids.push_back(grid);
  executeLoopBody(loop.body, {&end, nullptr});
  grids.pop_back();
  flow.jump(end);
  Join join{e, grid, start.serial, loop.range, /*isLoop=*/false};
  Funnel(join, grid.getBody(), flow.takeEdges(start)).close();
  flow.resume(grid->getBlock());

  auto inner = grid.getBody()->getOps<tile::GridOp>();
  if (!inner.empty() && e.reporter.size() == reportCount && !e.isHalted())
    checkRagged(e, grid, *inner.begin(), loop.range);
  for (StringRef name : loop.assigned)
    if (!current->hostNames.contains(name))
      current->frame->variables[name] = {
          Unreadable{Unreadable::Why::WorkItem, loop.range}};
}

} // namespace tilec::frontend
