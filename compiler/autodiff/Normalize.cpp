#include "compiler/autodiff/Normalize.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Sums.h"
#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Overlap.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::autodiff {

/// Its tensors are not those of the kernel that is derived.
static bool comparesAddresses(tile::AssertOp check, Region &body) {
  return llvm::any_of(listSources(check.getCondition(), &body),
                      [](Value value) {
                        auto address = value.getDefiningOp<tile::AddressOp>();
                        return address && value == address.getAddress();
                      });
}

static void separateOther(tile::LoadOp load) {
  Value other = load.getOther();
  if (!other || !getElementTypeOrSelf(other).isFloat() ||
      matchPattern(other, m_Constant()))
    return;
  Builder b(load.getLoc(), load->getNextNode());
  load.getOtherMutable().clear();
  auto select = arith::SelectOp::create(
      b, b.testInside(Place::of(load), tile::getShape(other)), load, other);
  load.getTile().replaceAllUsesExcept(select, select);
}

void takeMeanings(Operation *root) {
  root->walk([](tile::PtxOp op) {
    op.replaceAllUsesWith(op.getMeaning());
    op.erase();
  });
}

/// To halve a derivative at each tie is not associative, as a combiner must be.
/// So in a user's own, the first operand wins.
static void breakTies(tile::ReduceOp reduce) {
  using enum arith::CmpFPredicate;
  if (getCombiner(reduce))
    return;
  reduce.walk([](Operation *op) {
    if (!isa<arith::MaximumFOp, arith::MinimumFOp>(op))
      return;
    Builder b(op);
    Value first = op->getOperand(0), second = op->getOperand(1);
    Value wins = b.bitOr(
        b.fcompare(isa<arith::MaximumFOp>(op) ? OGE : OLE, first, second),
        b.fcompare(UNO, first, first));
    op->getResult(0).replaceAllUsesWith(b.where(wins, first, second));
    op->erase();
  });
}

void normalize(func::FuncOp kernel) {
  expandScaled(kernel);
  takeMeanings(kernel);
  kernel.walk([&](tile::AssertOp check) {
    if (comparesAddresses(check, kernel.getBody()))
      check.erase();
  });
  kernel.walk(separateOther);
  kernel.walk(breakTies);
  simplify(kernel);
}

/// Whether a run of `loop` that changes no memory would end at the same time.
static bool canCount(scf::WhileOp loop) {
  SetVector<Value> roots;
  roots.insert(loop.getConditionOp().getCondition());
  for (size_t next = 0; next < roots.size(); ++next) {
    Value root = roots[next];
    for (Value source : listSources(root, root.getParentRegion())) {
      auto carried = dyn_cast<BlockArgument>(source);
      if (carried && carried.getOwner() == loop.getBeforeBody())
        roots.insert(loop.getYieldedValues()[carried.getArgNumber()]);
      else if (carried && carried.getOwner() == loop.getAfterBody())
        roots.insert(loop.getConditionOp().getArgs()[carried.getArgNumber()]);
      else if (!carried && loop->isAncestor(source.getDefiningOp()) &&
               readsChangingMemory(source.getDefiningOp()))
        return false;
    }
  }
  return true;
}

/// Runs the loop once only to count, and then as a `for` loop.
static void countIterations(scf::WhileOp loop) {
  Builder b(loop);
  auto cloneBody = [&](Block *body, ValueRange arguments) {
    IRMapping mapping;
    mapping.map(body->getArguments(), arguments);
    for (Operation &op : body->without_terminator())
      b.clone(op, mapping);
    return llvm::map_to_vector(
        body->getTerminator()->getOperands(),
        [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  SmallVector<Type> types(loop.getResultTypes());
  SmallVector<Value> initial(loop.getInits());
  types.push_back(b.getI64Type());
  initial.push_back(b.i64(0));
  auto counting = scf::WhileOp::create(b, types, initial, nullptr, nullptr);
  b.setInsertionPointToStart(counting.getBeforeBody());
  SmallVector<Value> passed =
      cloneBody(loop.getBeforeBody(), counting.getBeforeArguments());
  passed.push_back(counting.getBeforeArguments().back());
  scf::ConditionOp::create(b, passed.front(), ArrayRef(passed).drop_front());
  b.setInsertionPointToStart(counting.getAfterBody());
  passed = cloneBody(loop.getAfterBody(), counting.getAfterArguments());
  passed.push_back(b.add(counting.getAfterArguments().back(), 1));
  scf::YieldOp::create(b, passed);
  dropEffects(counting);

  b.setInsertionPoint(loop);
  auto runBefore = [&](ValueRange state) {
    return llvm::to_vector(
        llvm::drop_begin(cloneBody(loop.getBeforeBody(), state)));
  };
  scf::ForOp counted = b.enterLoop(b.i64(0), counting.getResults().back(),
                                   b.i64(1), loop.getInits());
  b.yield(
      cloneBody(loop.getAfterBody(), runBefore(counted.getRegionIterArgs())));
  loop.replaceAllUsesWith(runBefore(counted.getResults()));
  loop.erase();
}

/// Nothing may follow an inner grid, so no sum could collect the cotangents of
/// what its outer one computes.
static void sinkIntoInnerGrid(tile::GridOp outer) {
  tile::GridOp inner = outer.getInnerGrid();
  if (!inner)
    return;
  auto b = OpBuilder::atBlockBegin(inner.getBody());
  for (Operation &op : llvm::reverse(llvm::drop_end(*outer.getBody()))) {
    b.setInsertionPointToStart(inner.getBody());
    op.replaceUsesWithIf(b.clone(op)->getResults(), [&](OpOperand &use) {
      return inner->isProperAncestor(use.getOwner());
    });
  }
}

/// Positions that are dropped may hold NaN as missing ones may.
static void endAtExtents(tile::AccessOpInterface write) {
  Builder b(write);
  Place place = Place::of(write);
  for (auto [offset, extent, axis, step] :
       llvm::zip_equal(place.offsets, place.extents, place.axes, place.steps)) {
    if (axis < 0 || step != 1 || write.getLength(axis))
      continue;
    int64_t size = tile::getShape(write.getTile())[axis];
    Value length = b.createOrFold<tile::LengthOp>(offset, extent, size);
    if (getConstantIntValue(length) != size)
      place.lengths.emplace_back(axis, length);
  }
  llvm::sort(place.lengths, llvm::less_first());
  write.getLengthsMutable().assign(
      llvm::to_vector(llvm::make_second_range(place.lengths)));
  write.setLengthAxes(llvm::to_vector(llvm::make_first_range(place.lengths)));
}

/// One load has one cotangent, which can then be stored and not added.
static void mergeLoads(tile::GridOp launch) {
  DominanceInfo dominance;
  DenseMap<Value, SmallVector<tile::LoadOp>> earlier;
  launch.walk([&](tile::LoadOp load) {
    if (isWrittenIn(launch, load.getMemory()))
      return;
    SmallVector<tile::LoadOp> &others = earlier[load.getMemory()];
    auto *same = llvm::find_if(others, [&](tile::LoadOp other) {
      return OperationEquivalence::isEquivalentTo(
                 load, other, OperationEquivalence::exactValueMatch, nullptr,
                 OperationEquivalence::IgnoreLocations) &&
             dominance.properlyDominates(other.getTile(), load);
    });
    if (same == others.end())
      return others.push_back(load);
    load.replaceAllUsesWith(same->getTile());
  });
}

void normalizeForReverse(func::FuncOp kernel) {
  kernel.walk([](Operation *op) {
    if (isa<tile::PrintOp>(op) || (isa<tile::AssertOp>(op) && getLaunch(op)))
      op->erase();
    else if (auto loop = dyn_cast<scf::WhileOp>(op); loop && canCount(loop))
      countIterations(loop);
    else if (isa<tile::StoreOp, tile::AtomicOp>(op))
      endAtExtents(cast<tile::AccessOpInterface>(op));
  });
  simplify(kernel);
  for (tile::GridOp launch : listOutermostGrids(kernel)) {
    mergeLoads(launch);
    sinkIntoInnerGrid(launch);
  }
  removeUnneeded(kernel);
}

} // namespace tilec::autodiff
