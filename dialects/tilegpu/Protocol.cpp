// Runs each role on the set of states that its paths can be in. A state is the
// stages that the role holds and the MMAs that it has in flight, with the few
// conditions on which those depend.

#include "dialects/tilegpu/Verify.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <set>

using namespace mlir;

namespace tilec::tilegpu {
namespace {

/// A stage that has been awaited and not released.
struct Stage {
  /// The ops that give its buffers.
  Operation *await, *again = nullptr;
  /// The groups of MMAs issued since the last that reads it; -1 if that is
  /// done.
  int64_t age = -1;

  auto operator<=>(const Stage &) const = default;
};

struct State {
  /// By ring, oldest first.
  std::map<Operation *, std::vector<Stage>> held;
  std::set<Operation *> acquired;
  /// The buffers that MMAs in flight read, with ages as for stages.
  std::map<Operation *, int64_t> busy;
  /// Conditions, and for a loop's counter whether it has its first value.
  std::map<const void *, bool> known;

  auto operator<=>(const State &) const = default;

  /// Null unless the role holds the stage of `buffer`.
  Stage *findStage(Value buffer);
  void forEachAge(function_ref<void(int64_t &)> change);
  std::optional<bool> evaluate(Value condition) const;
  /// Gives `to` what is known of `from`.
  void pass(ValueRange from, ValueRange to);
};

using States = std::set<State>;

class Checker {
public:
  explicit Checker(ProgramOp program);
  LogicalResult checkRole(Block &role);

private:
  States run(Block &block, States states);
  States run(scf::IfOp branch, const States &states);
  States run(scf::ForOp loop, const States &states);
  States run(scf::WhileOp loop, const States &states);
  /// Runs `block`, and passes its terminator's operands on to `results`.
  States runRegion(Block &block, States states, ValueRange results);
  void step(Operation *op, State &state);
  void stepOnRing(Operation *op, State &state);
  void fail(Operation *op, const Twine &message) {
    if (!std::exchange(hasFailed, true))
      op->emitOpError(message);
  }

  /// The ops that are or hold a step of the protocol.
  DenseSet<Operation *> relevant;
  /// Only then does the count of stages in hand depend on a carried flag.
  bool holdsAcrossIterations = false;
  bool hasFailed = false;
};

} // namespace

Stage *State::findStage(Value buffer) {
  Operation *await = buffer.getDefiningOp();
  auto ring = held.find(getRing(await));
  if (ring != held.end())
    for (Stage &stage : llvm::reverse(ring->second))
      if (stage.await == await || stage.again == await)
        return &stage;
  return nullptr;
}

void State::forEachAge(function_ref<void(int64_t &)> change) {
  for (auto &[ring, stages] : held)
    for (Stage &stage : stages)
      if (stage.age >= 0)
        change(stage.age);
  for (auto &[buffer, age] : busy)
    change(age);
  std::erase_if(busy, [](const auto &entry) { return entry.second < 0; });
}

std::optional<bool> State::evaluate(Value condition) const {
  if (auto found = known.find(condition.getAsOpaquePointer());
      found != known.end())
    return found->second;
  if (std::optional<int64_t> constant = getConstantIntValue(condition))
    return *constant != 0;
  Operation *op = condition.getDefiningOp();
  if (auto compare = dyn_cast_if_present<arith::CmpIOp>(op)) {
    scf::ForOp loop = scf::getForInductionVarOwner(compare.getLhs());
    if (!loop || compare.getLhs() != loop.getInductionVar() ||
        compare.getPredicate() != arith::CmpIPredicate::ne ||
        compare.getRhs() != loop.getLowerBound())
      return std::nullopt;
    std::optional<bool> isFirst = evaluate(compare.getLhs());
    return isFirst ? std::optional(!*isFirst) : std::nullopt;
  }
  // The canonicalizer turns a branch that only sets a flag into one of these.
  if (!isa_and_present<arith::AndIOp, arith::OrIOp, arith::SelectOp,
                       arith::XOrIOp>(op))
    return std::nullopt;
  std::optional<bool> first = evaluate(op->getOperand(0));
  if (isa<arith::SelectOp>(op))
    return first ? evaluate(op->getOperand(*first ? 1 : 2)) : std::nullopt;
  std::optional<bool> second = evaluate(op->getOperand(1));
  if (isa<arith::XOrIOp>(op))
    return first && second ? std::optional(*first != *second) : std::nullopt;
  bool decisive = isa<arith::OrIOp>(op);
  if (first == decisive || second == decisive)
    return decisive;
  return first && second ? first : std::nullopt;
}

void State::pass(ValueRange from, ValueRange to) {
  auto values = llvm::map_to_vector(from, [&](Value value) {
    return value.getType().isInteger(1) ? evaluate(value) : std::nullopt;
  });
  for (auto [value, place] : llvm::zip_equal(values, to)) {
    if (value)
      known[place.getAsOpaquePointer()] = *value;
    else
      known.erase(place.getAsOpaquePointer());
  }
}

static States change(const States &states, function_ref<void(State &)> how) {
  States changed;
  for (State state : states) {
    how(state);
    changed.insert(std::move(state));
  }
  return changed;
}

Checker::Checker(ProgramOp program) {
  bool hasFlight = false;
  program.walk([&](Operation *op) {
    hasFlight |= isa<MmaAsyncOp>(op);
    holdsAcrossIterations |= isa<AwaitOp>(op) && cast<AwaitOp>(op).getAgain();
  });
  program.walk([&](Operation *op) {
    bool isStep =
        (hasFlight &&
         isa<MmaAsyncOp, MmaWaitOp, WriteOp, tile::ReduceOp, tile::ScanOp>(
             op)) ||
        llvm::any_of(op->getOperands(), [](Value operand) {
          return isa_and_present<AcquireOp, AwaitOp, RingOp>(
              operand.getDefiningOp());
        });
    while (isStep && op != program && relevant.insert(op).second)
      op = op->getParentOp();
  });
}

void Checker::stepOnRing(Operation *op, State &state) {
  RingOp ring = getRing(op);
  if (isa<AcquireOp>(op)) {
    if (!state.acquired.insert(ring).second)
      fail(op, "comes before the last stage is published");
    return;
  }
  if (isa<PublishOp>(op)) {
    if (!state.acquired.erase(ring))
      fail(op, "has no acquired stage to publish");
    return;
  }

  std::vector<Stage> &stages = state.held[ring];
  auto await = dyn_cast<AwaitOp>(op);
  Value condition = await ? Value() : cast<ReleaseOp>(op).getCondition();
  std::optional<bool> happens = condition ? state.evaluate(condition) : true;
  if (!happens)
    fail(op, "has a condition other than that an iteration is not the first");
  else if (await && !await.getAgain() && stages.size() >= ring.getStages())
    fail(op, "can find all of its ring's stages unreleased");
  else if (await && !await.getAgain())
    stages.push_back({op});
  else if (*happens && stages.empty())
    fail(op, "can find no awaited stage");
  else if (await)
    stages.front().again = op;
  else if (*happens && stages.front().age >= 0)
    fail(op, "frees a stage under an MMA in flight");
  else if (*happens)
    stages.erase(stages.begin());
  if (stages.empty())
    state.held.erase(ring);
}

void Checker::step(Operation *op, State &state) {
  if (isa<AcquireOp, AwaitOp, PublishOp, ReleaseOp>(op))
    return stepOnRing(op, state);
  if (auto wait = dyn_cast<MmaWaitOp>(op))
    return state.forEachAge([&](int64_t &age) {
      age = std::cmp_less(age, wait.getKeep()) ? age : -1;
    });
  // No wait keeps this many, and so a loop with none comes to an end.
  constexpr int64_t kOldest = 64;
  bool issues = isa<MmaAsyncOp>(op);
  if (issues)
    state.forEachAge([&](int64_t &age) { age = std::min(age + 1, kOldest); });

  auto write = dyn_cast<WriteOp>(op);
  Operation *owner = write ? write.getBuffer().getDefiningOp() : op;
  for (auto [buffer, age] : state.busy)
    if (!issues && (buffer == owner || shareBytes(buffer, owner)))
      fail(op, "overwrites a buffer under an MMA in flight");
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (isa_and_present<AllocOp>(source) && issues)
      state.busy[source] = 0;
    else if (isa_and_present<AcquireOp>(source) &&
             !state.acquired.contains(getRing(source)))
      fail(op, "fills a stage that has been published");
    if (!isa_and_present<AwaitOp>(source))
      continue;
    if (Stage *stage = state.findStage(operand); !stage)
      fail(op, "uses a stage that has been released");
    else if (issues)
      stage->age = 0;
  }
}

States Checker::runRegion(Block &block, States states, ValueRange results) {
  return change(run(block, std::move(states)), [&](State &state) {
    if (holdsAcrossIterations)
      state.pass(block.getTerminator()->getOperands().take_back(results.size()),
                 results);
    // The next run of the block works its own values out afresh.
    std::erase_if(state.known, [&](const auto &entry) {
      Value value = Value::getFromOpaquePointer(entry.first);
      return value.getParentBlock() == &block &&
             !llvm::is_contained(results, value);
    });
  });
}

States Checker::run(scf::IfOp branch, const States &states) {
  States after;
  for (bool side : {true, false}) {
    States entering;
    for (State state : states) {
      if (state.evaluate(branch.getCondition()) == !side)
        continue;
      if (holdsAcrossIterations)
        state.known[branch.getCondition().getAsOpaquePointer()] = side;
      entering.insert(std::move(state));
    }
    Block *block = side ? branch.thenBlock() : branch.elseBlock();
    after.merge(block ? runRegion(*block, entering, branch.getResults())
                      : entering);
  }
  return after;
}

/// Whether `loop` stands where it is known to run at least once.
static bool isNeverEmpty(scf::ForOp loop) {
  Value first = loop.getLowerBound(), stop = loop.getUpperBound();
  if (getConstantIntValue(first) && getConstantIntValue(stop))
    return getConstantIntValue(first) < getConstantIntValue(stop);
  auto guard = dyn_cast<scf::IfOp>(loop->getParentOp());
  auto test = guard && loop->getBlock() == guard.thenBlock()
                  ? guard.getCondition().getDefiningOp<arith::CmpIOp>()
                  : nullptr;
  if (test && test.getPredicate() == arith::CmpIPredicate::sgt)
    return test.getLhs() == stop && test.getRhs() == first;
  return test && test.getPredicate() == arith::CmpIPredicate::slt &&
         test.getLhs() == first && test.getRhs() == stop;
}

States Checker::run(scf::ForOp loop, const States &states) {
  ValueRange carried = loop.getRegionIterArgs();
  States fresh = change(states, [&](State &state) {
    if (holdsAcrossIterations)
      state.pass(loop.getInitArgs(), carried);
  });
  States leaving = isNeverEmpty(loop) ? States() : fresh, seen;
  for (bool isFirst = true; !fresh.empty() && !hasFailed; isFirst = false) {
    States ends = runRegion(
        *loop.getBody(),
        change(fresh,
               [&](State &state) {
                 state.known[loop.getInductionVar().getAsOpaquePointer()] =
                     isFirst;
               }),
        carried);
    fresh.clear();
    for (const State &state : ends)
      if (seen.insert(state).second)
        fresh.insert(state);
  }
  leaving.merge(seen);
  return change(leaving, [&](State &state) {
    state.pass(carried, loop.getResults());
    for (Value value : carried)
      state.known.erase(value.getAsOpaquePointer());
  });
}

States Checker::run(scf::WhileOp loop, const States &states) {
  States fresh = change(states, [&](State &state) {
    if (holdsAcrossIterations)
      state.pass(loop.getInits(), loop.getBeforeArguments());
  });
  States tested;
  while (!fresh.empty() && !hasFailed) {
    States entering;
    for (const State &state :
         runRegion(*loop.getBeforeBody(), fresh, loop.getAfterArguments()))
      if (tested.insert(state).second)
        entering.insert(state);
    fresh =
        runRegion(*loop.getAfterBody(), entering, loop.getBeforeArguments());
  }
  return change(tested, [&](State &state) {
    state.pass(loop.getAfterArguments(), loop.getResults());
    for (Value value : loop.getAfterArguments())
      state.known.erase(value.getAsOpaquePointer());
  });
}

States Checker::run(Block &block, States states) {
  for (Operation &op : block) {
    if (!relevant.contains(&op) || states.empty() || hasFailed)
      continue;
    states =
        TypeSwitch<Operation *, States>(&op)
            .Case<scf::ForOp, scf::IfOp, scf::WhileOp>(
                [&](auto control) { return run(control, states); })
            .Case([&](RolesOp roles) {
              for (Region &role : roles->getRegions())
                for (Block &block : role)
                  (void)checkRole(block);
              return states;
            })
            .Default([&](Operation *) {
              return change(states, [&](State &state) { step(&op, state); });
            });
  }
  return states;
}

LogicalResult Checker::checkRole(Block &role) {
  for (const State &state : run(role, {State()})) {
    if (!state.acquired.empty())
      fail(*state.acquired.begin(), "has a stage that is never published");
    else if (!state.held.empty())
      fail(state.held.begin()->second.front().await,
           "takes a stage that is never released");
  }
  return failure(hasFailed);
}

LogicalResult verifyProtocol(ProgramOp program) {
  for (RingOp ring : program.getOps<RingOp>())
    if (llvm::any_of(ring->getUsers(), llvm::IsaPred<AcquireOp>) !=
        llvm::any_of(ring->getUsers(), llvm::IsaPred<AwaitOp>))
      return ring.emitOpError("must be both filled and awaited, or neither");
  return Checker(program).checkRole(*program.getBody());
}

} // namespace tilec::tilegpu
