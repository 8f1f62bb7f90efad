#include "compiler/frontend/LoopBuilder.h"

#include "compiler/frontend/Constants.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace tilec::frontend {
namespace {

/// A name that the loop assigns.
struct Slot {
  StringRef name;
  Variable entry;
  /// The guess at its type at the head of the loop.
  Object pattern;
  unsigned guesses = 0;
  /// Its value was lost to an error, or to an unbound constant, in the body.
  bool isLost = false;
  /// Its values' place among those that the loop carries.
  size_t firstColumn = 0;
};

class LoopBuilder {
public:
  LoopBuilder(Emitter &e, Flow &flow, const Label &label,
              std::optional<Counting> counting)
      : e(e), flow(flow), next(label), exit(label), counting(counting),
        start(flow.mark()) {}

  void build(LoopBody emitBody);

private:
  void tryBody(LoopBody emitBody);
  Join getJoin() const {
    return {e, trials.back(), start.serial, next.range, /*isLoop=*/true};
  }
  SmallVector<const Variable *> getArrivals(size_t slot) const;
  bool improveGuesses();
  bool doubtConstants();
  void finish();
  void carry(Funnel &funnel, size_t edge, size_t slot, const Object &object);
  Object read(const Slot &slot, ArrayRef<Value> columns) const;
  SmallVector<Value> createLoop(SmallVector<Value> initial,
                                SmallVector<Value> columns, Value goesOn);

  Emitter &e;
  Flow &flow;
  const Label next, exit;
  std::optional<Counting> counting;
  Flow::Mark start;
  std::vector<Slot> slots;
  /// An op that holds each try at the body; guesses point into them.
  SmallVector<Operation *> trials;
  /// Of the last try.
  Block *body = nullptr;
  SmallVector<Value> carried;
  std::vector<Edge> edges;
};

} // namespace

void LoopBuilder::build(LoopBody emitBody) {
  flow.checkNesting();
  for (auto [name, variable] :
       llvm::zip_equal(next.names, flow.snapshot(next))) {
    Slot &slot = slots.emplace_back(name, variable, variable.object);
    const auto *unreadable = variable.object.as<Unreadable>();
    if (unreadable && unreadable->why == Unreadable::Why::Unset)
      slot.pattern = Unreadable{Unreadable::Why::MaybeUnset, next.range};
  }

  size_t reportCount = e.reporter.size();
  std::vector<Report> beforeDoubt;
  while (true) {
    tryBody(emitBody);
    if (e.isHalted())
      return flow.resume(start.block);
    bool hasErrors = e.reporter.size() > reportCount;
    if (improveGuesses()) {
      e.reporter.takeAfter(reportCount);
    } else if (hasErrors && beforeDoubt.empty() && doubtConstants()) {
      beforeDoubt = e.reporter.takeAfter(reportCount);
    } else {
      break;
    }
  }
  // If doubting did not help, its guesses were arbitrary and so are its errors.
  if (!beforeDoubt.empty() && !e.reporter.takeAfter(reportCount).empty())
    for (Report &report : beforeDoubt)
      e.reporter.add(std::move(report));
  finish();
}

void LoopBuilder::tryBody(LoopBody emitBody) {
  flow.resume(start.block);
  e.site = next.range;
  trials.push_back(e.create<scf::ExecuteRegionOp>(TypeRange()));
  body = &trials.back()->getRegion(0).emplaceBlock();
  Value counter =
      counting ? body->addArgument(e.builder.getI64Type(), e.getLocation())
               : nullptr;
  carried.clear();
  for (Slot &slot : slots) {
    slot.firstColumn = carried.size();
    Variable &head = next.frame->variables[slot.name] = slot.entry;
    // A span that the head knows of is from before the loop, and so is its
    // length.
    head.object = mapValues(slot.pattern, [&](Value value, bool isLength) {
      e.charge(1);
      return isLength ? value
                      : carried.emplace_back(body->addArgument(
                            value.getType(), e.getLocation()));
    });
  }
  flow.resume(body);
  emitBody(counter, next, exit);
  flow.jump(next);
  edges = flow.takeEdges(start);
  e.site = next.range;
}

/// What a slot holds on entry and on each back edge.
SmallVector<const Variable *> LoopBuilder::getArrivals(size_t slot) const {
  SmallVector<const Variable *> arrivals{&slots[slot].entry};
  for (const Edge &edge : edges)
    if (edge.target == &next)
      arrivals.push_back(&edge.variables[slot]);
  return arrivals;
}

static bool hasUnknown(const Object &object) {
  const auto *tuple = object.as<Tuple>();
  return tuple ? llvm::any_of(tuple->get(), hasUnknown) : object.isUnknown();
}

bool LoopBuilder::improveGuesses() {
  // A tuple of constants may widen a member at a time.
  constexpr unsigned kMostGuesses = 16;
  Join join = getJoin();
  SmallVector<std::pair<size_t, SmallVector<const Object *>>> wrong;
  for (auto [number, slot] : llvm::enumerate(slots)) {
    if (slot.pattern.is<Unreadable>())
      continue;
    SmallVector<const Object *> objects{&slot.pattern};
    for (const Variable *arrival : getArrivals(number))
      objects.push_back(&arrival->object);
    std::optional<Object> met = join.unify(objects);
    slot.isLost = met && hasUnknown(*met);
    if (!slot.isLost && !(met && haveSameType(*met, slot.pattern)))
      wrong.emplace_back(number, ArrayRef(objects).drop_front());
  }

  // A constant takes its default type only when no other guess can improve, for
  // the next try may yet show it a type to take.
  for (bool mayDefault : {false, true}) {
    bool hasImproved = false;
    for (auto &[number, objects] : wrong) {
      Slot &slot = slots[number];
      std::optional<Object> met = join.unify(objects, mayDefault);
      if (!met || haveSameType(*met, slot.pattern) ||
          slot.guesses == kMostGuesses ||
          (!mayDefault && haveSameType(*met, slot.entry.object)))
        continue;
      slot.pattern = std::move(*met);
      ++slot.guesses;
      hasImproved = true;
    }
    if (hasImproved)
      return true;
  }
  for (size_t number : llvm::make_first_range(wrong))
    slots[number].pattern =
        join.explain(slots[number].name, getArrivals(number));
  return !wrong.empty();
}

/// An error may come of taking a name for a constant, and hide that it is not
/// one: `i = -1`, then `i = x[i]`. Guesses that such names vary.
bool LoopBuilder::doubtConstants() {
  bool hasDoubts = false;
  for (Slot &slot : slots) {
    if (!slot.isLost || !slot.pattern.isNumber())
      continue;
    ElementType type = getDefaultType(e, slot.pattern);
    if (fitConstant(e, slot.pattern, type)) {
      slot.pattern = Tile{e.createZero(e.getType(type)), type};
      hasDoubts = true;
    }
  }
  return hasDoubts;
}

void LoopBuilder::carry(Funnel &funnel, size_t edge, size_t slot,
                        const Object &object) {
  size_t column = slots[slot].firstColumn;
  mapValues(object, [&](Value value, bool isLength) {
    if (!isLength)
      funnel.set(edge, column++, value);
    return value;
  });
}

Object LoopBuilder::read(const Slot &slot, ArrayRef<Value> columns) const {
  if (slot.isLost)
    return {};
  size_t column = slot.firstColumn;
  return mapValues(slot.pattern, [&](Value value, bool isLength) {
    return isLength ? value : columns[column++];
  });
}

void LoopBuilder::finish() {
  Join join = getJoin();
  Funnel funnel(join, body, std::move(edges));
  while (funnel.getWidth() < carried.size())
    funnel.addColumn();

  // A `break` leaves its values where the back edge does, if they fit there.
  SmallVector<llvm::BitVector> leftInSlots;
  for (auto [number, edge] : llvm::enumerate(funnel.getEdges())) {
    e.builder.setInsertionPointToEnd(edge.block);
    llvm::BitVector isInSlot(slots.size());
    for (auto [position, slot] : llvm::enumerate(slots)) {
      if (slot.isLost || slot.pattern.is<Unreadable>())
        continue;
      if (edge.target == &next) {
        carry(funnel, number, position,
              join.conform(edge.variables[position].object, slot.pattern));
      } else if (edge.target == &exit &&
                 haveSameType(edge.variables[position].object, slot.pattern)) {
        carry(funnel, number, position,
              std::exchange(edge.variables[position].object, None{}));
        isInSlot.set(position);
      }
    }
    if (edge.target != &next) {
      funnel.passThrough(number);
      leftInSlots.push_back(std::move(isInSlot));
    }
  }
  std::optional<size_t> goesOn;
  if (!leftInSlots.empty() || !counting)
    goesOn = funnel.addFlag(
        [&](size_t edge) { return funnel.getEdges()[edge].target == &next; });
  SmallVector<Value> columns = funnel.close();

  flow.resume(start.block);
  SmallVector<Value> initial;
  for (const Slot &slot : slots)
    mapValues(slot.isLost ? slot.pattern
                          : join.conform(slot.entry.object, slot.pattern),
              [&](Value value, bool isLength) {
                return isLength
                           ? value
                           : initial.emplace_back(
                                 slot.isLost ? e.createZero(value.getType())
                                             : value);
              });
  if (!counting && leftInSlots.empty()) {
    // An earlier error may have hidden the way out.
    if (e.reporter.size() == 0)
      e.error(next.range, "this loop never ends; give it a 'break', or a "
                          "condition that can change");
    e.halt();
  }
  if (e.isHalted())
    return;
  SmallVector<Value> results =
      createLoop(initial, columns, goesOn ? columns[*goesOn] : nullptr);
  for (const Slot &slot : slots)
    (next.frame->variables[slot.name] = slot.entry).object =
        read(slot, results);

  std::vector<Funnel::Passage> breaks, returns;
  for (auto [passage, isInSlot] :
       llvm::zip_equal(funnel.takePassages(results), leftInSlots)) {
    for (unsigned position : isInSlot.set_bits())
      passage.edge.variables[position].object = read(slots[position], results);
    (passage.edge.target == &exit ? breaks : returns)
        .push_back(std::move(passage));
  }
  for (Operation *trial : llvm::reverse(trials))
    trial->erase();
  flow.reopen(returns, /*isExhaustive=*/!counting && breaks.empty());
  if (breaks.empty())
    return;
  Flow::Mark after = flow.mark();
  flow.reopen(breaks, /*isExhaustive=*/!counting);
  flow.jump(exit);
  flow.join(exit, after);
}

/// Makes the real loop around `body`, and returns its columns. The first
/// columns are carried; `goesOn` is the last, and is null if only the count
/// ends the loop.
SmallVector<Value> LoopBuilder::createLoop(SmallVector<Value> initial,
                                           SmallVector<Value> columns,
                                           Value goesOn) {
  Region &held = trials.back()->getRegion(0);
  for (auto [column, argument] : llvm::zip(columns, carried))
    column = column ? column : argument;
  auto types = llvm::to_vector(ValueRange(columns).getTypes());
  auto addBlock = [&](Region &region) {
    return e.builder.createBlock(
        &region, {}, types,
        SmallVector<Location>(types.size(), e.getLocation()));
  };
  OpBuilder::InsertionGuard guard(e.builder);

  if (!goesOn) {
    auto loop = e.create<scf::ForOp>(counting->lower, counting->upper,
                                     counting->step, initial);
    loop.getRegion().takeBody(held);
    e.builder.setInsertionPointToEnd(body);
    e.create<scf::YieldOp>(columns);
    return loop.getResults();
  }
  if (!counting) {
    auto loop =
        e.create<scf::WhileOp>(types, initial, ArrayRef<NamedAttribute>());
    loop.getBefore().takeBody(held);
    e.builder.setInsertionPointToEnd(body);
    e.create<scf::ConditionOp>(goesOn, columns);
    Block *after = addBlock(loop.getAfter());
    e.create<scf::YieldOp>(after->getArguments().take_front(carried.size()));
    return loop.getResults();
  }

  // The test comes before the body, so every column is carried up to it.
  for (Type type : llvm::drop_begin(types, carried.size())) {
    initial.push_back(e.createZero(type));
    body->addArgument(type, e.getLocation());
  }
  initial.back() = e.createBool(true);
  initial.insert(initial.begin(), counting->lower);
  types.insert(types.begin(), e.builder.getI64Type());
  auto loop =
      e.create<scf::WhileOp>(types, initial, ArrayRef<NamedAttribute>());
  auto state = addBlock(loop.getBefore())->getArguments();
  Value hasIterations =
      e.compare(CmpIPredicate::slt, state.front(), counting->upper);
  e.create<scf::ConditionOp>(
      e.create<arith::AndIOp>(state.back(), hasIterations), state);
  loop.getAfter().takeBody(held);
  e.builder.setInsertionPointToEnd(body);
  columns.insert(columns.begin(), e.add(body->getArgument(0), counting->step));
  e.create<scf::YieldOp>(columns);
  return loop.getResults().drop_front();
}

void buildLoop(Emitter &e, Flow &flow, const Label &label,
               std::optional<Counting> counting, LoopBody body) {
  LoopBuilder(e, flow, label, counting).build(body);
}

Value countIterations(Emitter &e, const Range &range) {
  Value zero = e.createIndex(0), one = e.createIndex(1);
  std::optional<int64_t> step = matchInteger(range.step);
  if (step > 0 && matchInteger(range.start) == 0)
    return step == 1 ? range.stop
                     : e.builder.createOrFold<arith::CeilDivSIOp>(
                           e.getLocation(), range.stop, range.step);

  // Counts upward from `low`. As unsigned numbers, distance and stride are
  // exact.
  Value low = range.start, high = range.stop, stride = range.step;
  if (step && *step < 0) {
    std::swap(low, high);
    stride = e.subtract(zero, stride);
  } else if (!(step > 0)) {
    Value isDown = e.compare(CmpIPredicate::slt, range.step, zero);
    low = e.select(e.compare(CmpIPredicate::sgt, range.step, zero), range.start,
                   range.stop);
    high = e.select(isDown, range.start, range.stop);
    stride = e.create<arith::MaxUIOp>(
        e.select(isDown, e.subtract(zero, stride), stride), one);
  }
  Value last =
      e.create<arith::DivUIOp>(e.subtract(e.subtract(high, low), one), stride);
  return e.select(e.compare(CmpIPredicate::slt, low, high), e.add(last, one),
                  zero);
}

Object getIteration(Emitter &e, const Range &range, Value iteration,
                    Value count, SourceRange name) {
  if (range.isReversed)
    iteration = e.subtract(e.subtract(count, e.createIndex(1)), iteration);
  return getIterationAt(
      e, range, e.add(range.start, e.multiply(iteration, range.step)), name);
}

Object getIterationAt(Emitter &e, const Range &range, Value start,
                      SourceRange name) {
  if (range.capacity)
    return createSpan(e, start, range.stop, *range.capacity, name);
  return Tile{start, ElementType::I64};
}

Span createSpan(Emitter &e, Value start, Value stop, int64_t capacity,
                SourceRange name) {
  Span span{start, 1, {capacity}};
  if (stop)
    span.axis.bounds.push_back({e.takeSerial(),
                                e.create<tile::LengthOp>(start, stop, capacity),
                                name});
  return span;
}

} // namespace tilec::frontend
