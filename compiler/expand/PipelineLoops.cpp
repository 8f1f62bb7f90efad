// Software pipelining, with the stages that the schedule gives. A counted loop
// has its first and last parts peeled off:
//
//   early(0)
//   for i in 1..n:  early(i) up to its last dot; late(i - 1); the rest of it
//   late(n - 1)
//
// Where a branch guards the dots, or the loop is a `while`, nothing tells which
// iteration is the first. So the loop carries a flag:
//
//   pending = false
//   loop: if guard:  if pending: (the body above) else: early(i); pending =
//   true if pending: late

#include "compiler/analysis/Dependences.h"
#include "compiler/expand/EmptyLoops.h"
#include "compiler/expand/Passes.h"
#include "compiler/expand/Rotation.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_PIPELINELOOPS
#include "compiler/expand/Passes.h.inc"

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

static void pipelineByPeeling(scf::ForOp loop, const Rotation &rotation) {
  guardAgainstEmpty(loop);
  TileBuilder b(loop);
  ArrayRef<Value> crossing = rotation.getCrossing();
  MutableArrayRef<OpOperand> given = *loop.getYieldedValuesMutable();
  auto earlySlots =
      llvm::filter_to_vector(llvm::seq(given.size()), [&](size_t slot) {
        return !rotation.isLate(given[slot]);
      });
  // The new loop carries the crossing values, and then the early slots.
  auto getCarried = [&](const IRMapping &early) {
    SmallVector<Value> carried;
    for (Value value : crossing)
      carried.push_back(early.lookup(value));
    for (size_t slot : earlySlots)
      carried.push_back(early.lookupOrDefault(given[slot].get()));
    return carried;
  };

  IRMapping early, late;
  early.map(loop.getInductionVar(), loop.getLowerBound());
  early.map(loop.getRegionIterArgs(), loop.getInitArgs());
  rotation.emitEarly(b, early);
  auto rotated = scf::ForOp::create(
      b, b.add(loop.getLowerBound(), loop.getStep()), loop.getUpperBound(),
      loop.getStep(), getCarried(early));

  b.setInsertionPointToStart(rotated.getBody());
  late.map(crossing, rotated.getRegionIterArgs());
  for (Operation &op : *loop.getBody())
    if (std::optional<int64_t> length = getLengthBeforeLast(&op, loop))
      late.map(op.getResult(0), b.i64(*length));
  early.clear();
  early.map(loop.getInductionVar(), rotated.getInductionVar());
  for (auto [slot, value] : llvm::zip_equal(
           earlySlots, rotated.getRegionIterArgs().drop_front(crossing.size())))
    early.map(loop.getRegionIterArg(slot), value);
  rotation.emitBoth(b, early, late);
  scf::YieldOp::create(b, getCarried(early));

  b.setInsertionPointAfter(rotated);
  late.clear();
  late.map(crossing, rotated.getResults());
  rotation.emitLate(b, late);
  auto results = llvm::map_to_vector(
      given, [&](OpOperand &use) { return late.lookupOrNull(use.get()); });
  for (auto [slot, value] : llvm::zip_equal(
           earlySlots, rotated.getResults().drop_front(crossing.size())))
    results[slot] = value;
  scf::YieldOp::create(b, results);
  loop.erase();
}

/// Replaces a loop or branch by one with more operands and results.
static Operation *widen(Operation *op, ValueRange operands, TypeRange types) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addOperands(operands);
  state.addTypes(types);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *wider = OpBuilder(op).create(state);
  op->replaceAllUsesWith(wider->getResults().drop_back(types.size()));
  op->erase();
  return wider;
}

static void giveMore(Block *block, ValueRange values) {
  Operation *terminator = block->getTerminator();
  terminator->insertOperands(terminator->getNumOperands(), values);
}

/// Makes the loop round `block` carry more values, from `initial`. They change
/// only in `block`, whose terminator must then give them. Returns them as that
/// sees them.
static ValueRange carryRound(Block *block, ValueRange initial) {
  size_t count = initial.size();
  Operation *loop = widen(getLoopRound(block), initial, initial.getTypes());
  ValueRange seen;
  for (Region &region : loop->getRegions()) {
    region.addArguments(initial.getTypes(),
                        SmallVector<Location>(count, loop->getLoc()));
    seen = region.getArguments().take_back(count);
    if (isa<scf::ConditionOp>(region.front().getTerminator()))
      giveMore(&region.front(), seen);
  }
  while (block->getParentOp() != loop) {
    auto guard =
        cast<scf::IfOp>(widen(block->getParentOp(), {}, initial.getTypes()));
    giveMore(block == guard.thenBlock() ? guard.elseBlock() : guard.thenBlock(),
             seen);
    block = guard->getBlock();
    giveMore(block, guard.getResults().take_back(count));
  }
  return seen;
}

static void pipelineByFlag(Block &block, const Rotation &rotation) {
  // While a dot is pending, its sum's place holds what it is to add to.
  struct Sum {
    Value made, addend, earlier;
    unsigned slot;
  };
  Operation *terminator = block.getTerminator();
  SmallVector<Sum> sums;
  SmallVector<Value> given(terminator->getOperands()),
      crossing(rotation.getCrossing());
  for (OpOperand &use : terminator->getOpOperands()) {
    if (!rotation.isLate(use))
      continue;
    Recurrence way = *findRecurrence(use);
    sums.push_back({use.get(), rotation.getAddend(use.get()), way.earlier,
                    cast<OpResult>(way.last).getResultNumber()});
    given[use.getOperandNumber()] = sums.back().addend;
    llvm::erase(crossing, sums.back().addend);
  }

  TileBuilder b(getLoopRound(&block));
  SmallVector<Value> initial{b.boolean(false)};
  for (Value value : crossing)
    initial.push_back(b.zero(value.getType()));
  given.push_back(b.boolean(true));
  given.append(crossing);
  ValueRange seen = carryRound(&block, initial);
  auto getGiven = [&](const IRMapping &early) {
    return llvm::map_to_vector(
        given, [&](Value value) { return early.lookupOrDefault(value); });
  };

  auto old =
      llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
  b.setInsertionPoint(terminator);
  auto versions =
      scf::IfOp::create(b, ValueRange(given).getTypes(), seen.front(),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  terminator->setOperands(versions.getResults());
  IRMapping early, late;
  late.map(crossing, seen.drop_front());
  for (const Sum &sum : sums)
    if (llvm::is_contained(rotation.getCrossing(), sum.addend))
      late.map(sum.addend, sum.earlier);
  b.setInsertionPointToStart(versions.thenBlock());
  rotation.emitBoth(b, early, late);
  scf::YieldOp::create(b, getGiven(early));
  early.clear();
  b.setInsertionPointToStart(versions.elseBlock());
  rotation.emitEarly(b, early);
  scf::YieldOp::create(b, getGiven(early));

  Operation *loop = getLoopRound(&block);
  ValueRange last = loop->getResults().take_back(initial.size());
  auto unfinished = llvm::map_to_vector(
      sums, [&](const Sum &sum) -> Value { return loop->getResult(sum.slot); });
  b.setInsertionPointAfter(loop);
  auto drain =
      scf::IfOp::create(b, ValueRange(unfinished).getTypes(), last.front(),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  late.clear();
  late.map(crossing, last.drop_front());
  for (auto [sum, value, result] :
       llvm::zip_equal(sums, unfinished, drain.getResults())) {
    value.replaceAllUsesWith(result);
    if (llvm::is_contained(rotation.getCrossing(), sum.addend))
      late.map(sum.addend, value);
  }
  b.setInsertionPointToStart(drain.thenBlock());
  rotation.emitLate(b, late);
  scf::YieldOp::create(b, llvm::map_to_vector(sums, [&](const Sum &sum) {
                         return late.lookup(sum.made);
                       }));
  b.setInsertionPointToStart(drain.elseBlock());
  scf::YieldOp::create(b, unfinished);
  for (Operation *op : llvm::reverse(old))
    op->erase();
}

namespace {
struct PipelineLoops : impl::PipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    getOperation()->walk([&](MmaOp mma) {
      if (mma.getPlan().getStage() > 0)
        blocks.insert(mma->getBlock());
    });
    for (Block *block : blocks) {
      Rotation rotation(*block);
      if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp()))
        pipelineByPeeling(loop, rotation);
      else
        pipelineByFlag(*block, rotation);
    }
  }
};
} // namespace
} // namespace tilec
