#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Lists.h"
#include "compiler/frontend/LoopBuilder.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

using namespace syntax;

ArrayRef<StringRef> Evaluator::listRebound(const Compound &statement) {
  e.charge(std::ssize(statement.indexed) / 8);
  auto tiles = llvm::make_filter_range(statement.indexed, [&](StringRef name) {
    auto found = current->frame->variables.find(name);
    return !statement.assigned.contains(name) &&
           found != current->frame->variables.end() &&
           found->second.object.is<Tile>();
  });
  if (tiles.empty())
    return statement.assigned.getArrayRef();
  std::vector<StringRef> &names = nameLists.emplace_back(
      statement.assigned.begin(), statement.assigned.end());
  llvm::append_range(names, tiles);
  return names;
}

Label Evaluator::getLabel(const Compound &statement) {
  return {current->frame, listRebound(statement), statement.range};
}

void Evaluator::executeLoopBody(const syntax::Block &body, LoopLabels labels) {
  current->loops.push_back(labels);
  execute(body);
  current->loops.pop_back();
}

void Evaluator::executeWhile(const WhileStmt &loop) {
  auto emitBody = [&](Value, const Label &next, const Label &exit) {
    Object condition = evaluateCondition(*loop.condition);
    if (condition.isUnknown())
      forget(loop);
    if (condition.isUnknown() ||
        (condition.is<bool>() && !*condition.as<bool>()))
      return flow.jump(exit);
    if (const auto *tile = condition.as<Tile>()) {
      mlir::Block *otherwise = flow.fork(tile->value);
      mlir::Block *onward = e.builder.getInsertionBlock();
      flow.resume(otherwise);
      flow.jump(exit);
      flow.resume(onward);
    }
    executeLoopBody(loop.body, {&next, &exit});
  };
  buildLoop(e, flow, getLabel(loop), std::nullopt, emitBody);
}

void Evaluator::retireCounters(const ForStmt &loop) {
  for (StringRef name : loop.counters)
    if (!current->hostNames.contains(name))
      current->frame->variables[name] = {
          Unreadable{Unreadable::Why::Counter, loop.range}};
}

void Evaluator::executeFor(const ForStmt &loop) {
  if (const auto *call = dyn_cast<CallExpr>(loop.iterable)) {
    const auto *callee = dyn_cast<NameExpr>(call->callee);
    if (callee && callee->name == "grid" && !lookUp(callee->name)) {
      executeGrid(loop, *call);
      return retireCounters(loop);
    }
  }
  Operand iterable = evaluate(*loop.iterable);
  e.site = loop.range;
  retireCounters(loop);
  if (const auto *tuple = iterable.as<Tuple>()) {
    executeUnrolled(loop, *tuple);
  } else if (const auto *range = iterable.as<Range>()) {
    executeCounted(loop, range);
  } else if (const auto *list = iterable.as<List>()) {
    Range positions{e.createIndex(0), list->length, e.createIndex(1)};
    executeCounted(loop, &positions, list);
  } else {
    if (!iterable.isUnknown())
      e.error(iterable.range,
              "'{}' is {}, and a loop runs over a 'range', 'static_range', "
              "'tiles', 'grid', tuple or list",
              iterable.range, describe(iterable));
    forget(loop);
    executeCounted(loop, nullptr);
  }
  retireCounters(loop);
}

void Evaluator::executeUnrolled(const ForStmt &loop, const Tuple &members) {
  Label next = getLabel(loop), exit = next;
  Flow::Mark start = flow.mark();
  for (const Object &member : members.get()) {
    if (!flow.isReachable() || e.isHalted())
      break;
    e.charge(1);
    Flow::Mark iteration = flow.mark();
    assign(*loop.target, {member, loop.iterable->range}, loop.range);
    executeLoopBody(loop.body, {&next, &exit});
    if (loop.hasJump) {
      flow.jump(next);
      flow.join(next, iteration);
    }
  }
  if (loop.hasJump) {
    flow.jump(exit);
    flow.join(exit, start);
  }
}

/// A bound on the bits in the magnitude of the `i64` `value`, for any launch
/// that could ever finish. It may be above 64.
static unsigned boundBits(Value value, unsigned depth = 6) {
  constexpr unsigned kAny = 64, kWorkItems = 48;
  if (std::optional<int64_t> constant = matchInteger(value))
    return APInt(kAny, *constant).getSignificantBits();
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa_and_present<tile::GridOp>(value.getParentBlock()->getParentOp())
               ? kWorkItems
               : kAny;
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op))
    return op->getOperand(0).getType().getIntOrFloatBitWidth();
  if (auto length = dyn_cast<tile::LengthOp>(op))
    return llvm::bit_width(length.getCapacity());
  if (depth == 0 || !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                         arith::MinSIOp, arith::MaxSIOp>(op))
    return kAny;
  unsigned a = boundBits(op->getOperand(0), depth - 1),
           b = boundBits(op->getOperand(1), depth - 1);
  return isa<arith::MulIOp>(op) ? a + b : std::max(a, b) + 1;
}

/// Whether the counter can step through `range` itself, which shows later
/// passes more than counting its iterations does. It must not wrap around as it
/// passes the stop: so it stops far below the top of `i64`, or starts too far
/// below it to get there.
static bool canStepDirectly(const Range &range) {
  constexpr unsigned kFarBelow = 62;
  int64_t step = matchInteger(range.step).value_or(0);
  return !range.isReversed && step > 0 && step <= limits::kTileElements &&
         (step == 1 ||
          std::min(boundBits(range.start), boundBits(range.stop)) <= kFarBelow);
}

/// With no `range`, just checks the body. With a `list`, `range` has its
/// positions.
void Evaluator::executeCounted(const ForStmt &loop, const Range *range,
                               const List *list) {
  bool isDirect = range && canStepDirectly(*range);
  Value zero = e.createIndex(0);
  Counting counting =
      isDirect ? Counting{range->start, range->stop, range->step}
               : Counting{zero, range ? countIterations(e, *range) : zero,
                          e.createIndex(1)};
  auto emitBody = [&](Value counter, const Label &next, const Label &exit) {
    SourceRange name = loop.iterable->range;
    Object iteration;
    if (list)
      iteration = takeItem(e, *list, counter);
    else if (range)
      iteration = isDirect
                      ? getIterationAt(e, *range, counter, name)
                      : getIteration(e, *range, counter, counting.upper, name);
    assign(*loop.target, {iteration, name}, loop.range);
    executeLoopBody(loop.body, {&next, &exit});
  };
  buildLoop(e, flow, getLabel(loop), counting, emitBody);
}

} // namespace tilec::frontend
