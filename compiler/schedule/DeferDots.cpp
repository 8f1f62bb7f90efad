// Splits an iteration into an early and a late part, and rotates the loop:
//
//   early(0)
//   for i in 1..n:  early(i) up to its last dot; late(i - 1); the rest of it
//   late(n - 1)
//
// The late part is the deferred dots with the loads that only they use, so the
// producer will fetch in the new order too.

#include "compiler/schedule/EmptyLoops.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Plan.h"
#include "compiler/schedule/ScalarSlice.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_DEFERDOTS
#include "compiler/schedule/Passes.h.inc"

namespace {
struct Rotation {
  /// Each in program order. `tail` is the early ops that should follow the late
  /// ones' end: they need a result, or replace an operand.
  SmallVector<Operation *> head, late, middle, tail;
  /// What the late ops take from their own iteration.
  SetVector<Value> crossing;
  /// The places of the carried values that late ops give, and of the others.
  SmallVector<unsigned> lateSlots, earlySlots;
};
} // namespace

static SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

/// The deferred dots, what follows from them, and all that handles their
/// buffers.
static SetVector<Operation *> findLateOps(scf::ForOp loop) {
  Block *body = loop.getBody();
  SetVector<Operation *> late;
  for (MmaOp mma : loop.getOps<MmaOp>())
    if (mma.getPlan().getDeferred())
      late.insert(mma);
  for (size_t next = 0; next < late.size(); ++next) {
    for (Value result : late[next]->getResults())
      late.insert_range(getDependents(result, body));
    for (Value input : getInputs(late[next])) {
      bool isInner = !loop.isDefinedOutsideOfLoop(input);
      bool isBuffer = isInner && isa<BufferType>(input.getType());
      if (isBuffer || (isInner && isa<WriteOp>(late[next]) &&
                       input.getDefiningOp<ReadOp>()))
        late.insert(input.getDefiningOp());
      if (isBuffer || isa<RingType>(input.getType()))
        for (Operation *user : input.getUsers())
          if (Operation *own = body->findAncestorOpInBlock(*user))
            late.insert(own);
    }
  }
  return late;
}

/// Leaves the IR untouched.
static std::optional<Rotation> planRotation(scf::ForOp loop) {
  SetVector<Operation *> late = findLateOps(loop), tail;
  if (late.empty())
    return std::nullopt;
  Block *body = loop.getBody();
  Rotation plan;
  for (auto [slot, yielded] : llvm::enumerate(loop.getYieldedValues())) {
    bool isLate = late.contains(yielded.getDefiningOp());
    (isLate ? plan.lateSlots : plan.earlySlots).push_back(slot);
    if (isLate)
      tail.insert_range(getDependents(loop.getRegionIterArg(slot), body));
  }
  for (Operation &op : llvm::reverse(*body))
    if (isa<tile::ConvertOp, tile::MaskOp>(op) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) {
          return late.contains(user) || tail.contains(user);
        }))
      tail.insert(&op);

  for (Operation &op : body->without_terminator()) {
    if (!late.contains(&op))
      (tail.contains(&op) ? plan.tail : plan.middle).push_back(&op);
    if (!late.contains(&op) && isa<MmaOp>(op))
      plan.head.append(std::exchange(plan.middle, {}));
  }

  // Scalar arithmetic is done again, so that the late part's folds on its own.
  for (size_t next = 0; next < late.size(); ++next) {
    for (Value input : getInputs(late[next])) {
      Operation *source = input.getDefiningOp();
      if (loop.isDefinedOutsideOfLoop(input) || late.contains(source))
        continue;
      if (source && isScalarArithmetic(source))
        late.insert(source);
      else
        plan.crossing.insert(input);
    }
  }
  for (Operation &op : *body)
    if (late.contains(&op))
      plan.late.push_back(&op);
  return plan;
}

/// The length that `op` gives in an iteration that another follows, if it is
/// known.
static std::optional<int64_t> getLengthBeforeLast(Operation *op,
                                                  scf::ForOp loop) {
  auto length = dyn_cast<tile::LengthOp>(op);
  if (!length || length.getStart() != loop.getInductionVar() ||
      length.getStop() != loop.getUpperBound() ||
      getConstantIntValue(loop.getStep()) < length.getCapacityAttr().getInt())
    return std::nullopt;
  return length.getCapacity();
}

/// Makes no choices and cannot fail.
static void applyRotation(scf::ForOp loop, const Rotation &plan) {
  guardAgainstEmpty(loop);
  TileBuilder b(loop);
  auto clone = [&](ArrayRef<Operation *> ops, IRMapping &mapping) {
    for (Operation *op : ops)
      b.clone(*op, mapping);
  };
  auto getYielded = [&](unsigned slot, const IRMapping &mapping) {
    return mapping.lookupOrDefault(loop.getYieldedValues()[slot]);
  };
  // The new loop carries the crossing values, and then the early slots.
  auto getCarried = [&](const IRMapping &early) {
    SmallVector<Value> carried;
    for (Value value : plan.crossing)
      carried.push_back(early.lookup(value));
    for (unsigned slot : plan.earlySlots)
      carried.push_back(getYielded(slot, early));
    return carried;
  };
  auto mapCrossing = [&](ValueRange carried) {
    IRMapping late;
    late.map(plan.crossing, carried);
    return late;
  };

  IRMapping early;
  early.map(loop.getInductionVar(), loop.getLowerBound());
  early.map(loop.getRegionIterArgs(), loop.getInitArgs());
  for (ArrayRef<Operation *> ops :
       {ArrayRef(plan.head), ArrayRef(plan.middle), ArrayRef(plan.tail)})
    clone(ops, early);
  auto rotated = scf::ForOp::create(
      b, b.add(loop.getLowerBound(), loop.getStep()), loop.getUpperBound(),
      loop.getStep(), getCarried(early));

  b.setInsertionPointToStart(rotated.getBody());
  IRMapping late = mapCrossing(rotated.getRegionIterArgs());

  early.clear();
  early.map(loop.getInductionVar(), rotated.getInductionVar());
  for (auto [slot, value] : llvm::zip_equal(
           plan.earlySlots,
           rotated.getRegionIterArgs().drop_front(plan.crossing.size())))
    early.map(loop.getRegionIterArg(slot), value);
  clone(plan.head, early);
  for (Operation *op : plan.late) {
    if (std::optional<int64_t> length = getLengthBeforeLast(op, loop))
      late.map(op->getResult(0), b.i64(*length));
    else
      b.clone(*op, late);
  }
  for (unsigned slot : plan.lateSlots)
    early.map(loop.getRegionIterArg(slot), getYielded(slot, late));
  clone(plan.middle, early);
  clone(plan.tail, early);
  scf::YieldOp::create(b, getCarried(early));

  b.setInsertionPointAfter(rotated);
  late = mapCrossing(rotated.getResults());
  clone(plan.late, late);
  SmallVector<Value> results(loop.getNumResults());
  for (unsigned slot : plan.lateSlots)
    results[slot] = getYielded(slot, late);
  for (auto [slot, value] :
       llvm::zip_equal(plan.earlySlots,
                       rotated.getResults().drop_front(plan.crossing.size())))
    results[slot] = value;
  scf::YieldOp::create(b, results);
  loop.erase();
}

namespace {
struct DeferDots : impl::DeferDotsBase<DeferDots> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      if (std::optional<Rotation> plan = planRotation(loop))
        applyRotation(loop, *plan);
    });
  }
};
} // namespace
} // namespace tilec
