// Host code in reverse. The reverse of a statement needs memory as it was
// before the statement, so a snapshot is taken of all that it writes, and put
// back. The reverse of a branch or of an iteration runs that again first, and
// so treats it as a kernel of its own. Most snapshots are never needed.

#include "compiler/autodiff/Reverse.h"

#include "compiler/autodiff/Adjoint.h"
#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Partials.h"

using namespace mlir;

namespace tilec::autodiff {

namespace {

struct Snapshot {
  Tensor tensor;
  Value copies;
};

class HostSweep {
public:
  HostSweep(Builder &start, ArrayRef<TensorPair> tensors)
      : activity(*start.getBlock(), listVaried(tensors)),
        shadows(start, activity, tensors) {}

  /// Appends the reverse of `ops`, which have just run, with `b`.
  LogicalResult reverse(Builder &b, ArrayRef<Operation *> ops);

  Activity activity;
  Shadows shadows;
  SmallVector<tile::StoreOp> restorations;

private:
  LogicalResult reverse(Builder &b, scf::IfOp branch);
  LogicalResult reverse(Builder &b, scf::ForOp loop);
  LogicalResult rerunAndReverse(Builder &b, Block &block, IRMapping &mapping);
  void restore(Builder &b, ArrayRef<Snapshot> snapshots, Slot slot = {});
};

} // namespace

/// Makes room before `statement` for `count` copies, or else for one, of each
/// earlier scratch that it writes.
static SmallVector<Snapshot> makeSnapshots(Operation *statement, Value count) {
  SetVector<Value> written;
  statement->walk([&](tile::AccessOpInterface access) {
    Value storage = tile::getStorage(access.getMemory());
    if (!isa<tile::LoadOp>(access) &&
        !statement->isAncestor(storage.getDefiningOp()))
      written.insert(storage);
  });
  Builder b(statement);
  return llvm::map_to_vector(written, [&](Value storage) {
    Tensor tensor = Tensor::of(storage.getDefiningOp<tile::ScratchOp>());
    SmallVector<Value> extents(count ? 1 : 0, count);
    extents.append(tensor.extents);
    return Snapshot{
        tensor, b.scratch(tensor.getElement(), extents, /*isZeroed=*/false)};
  });
}

static void take(Builder &b, ArrayRef<Snapshot> snapshots, Slot slot = {}) {
  for (const auto &[tensor, copies] : snapshots)
    copy(b, tensor.memory, {copies, tensor.extents}, {}, slot);
}

void HostSweep::restore(Builder &b, ArrayRef<Snapshot> snapshots, Slot slot) {
  for (const auto &[tensor, copies] : snapshots)
    restorations.push_back(copy(b, copies, tensor, slot));
}

LogicalResult HostSweep::rerunAndReverse(Builder &b, Block &block,
                                         IRMapping &mapping) {
  SmallVector<Operation *> clones;
  for (Operation &op : block.without_terminator())
    clones.push_back(b.clone(op, mapping));
  activity.extendTo(mapping);
  return reverse(b, clones);
}

LogicalResult HostSweep::reverse(Builder &b, scf::IfOp branch) {
  scf::IfOp own = b.enterIf(branch.getCondition(), {});
  for (auto [side, built] :
       llvm::zip(branch->getRegions(), own->getRegions())) {
    b.setInsertionPointToStart(&built.front());
    IRMapping mapping;
    if (!side.empty() && failed(rerunAndReverse(b, side.front(), mapping)))
      return failure();
    b.yield();
  }
  return success();
}

LogicalResult HostSweep::reverse(Builder &b, scf::ForOp loop) {
  Builder before(loop);
  Value trips = buildTrips(before, loop.getLowerBound(), loop.getUpperBound(),
                           loop.getStep());
  SmallVector<Snapshot> snapshots = makeSnapshots(loop, trips);

  scf::ForOp own = b.enterLoop(b.i64(0), trips, b.i64(1));
  Value number = b.sub(b.sub(trips, 1), own.getInductionVar()),
        counter = b.add(loop.getLowerBound(), b.mul(number, loop.getStep()));
  restore(b, snapshots, {number, trips});
  // It carries only scalars, which are cheap to come by again.
  auto earlier = cast<scf::ForOp>(b.clone(*loop));
  earlier.setUpperBound(counter);
  dropEffects(earlier);
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), counter);
  mapping.map(loop.getRegionIterArgs(), earlier.getResults());
  if (failed(rerunAndReverse(b, *loop.getBody(), mapping)))
    return failure();
  b.yield();

  before.setInsertionPointToStart(loop.getBody());
  Level level{loop.getBody()->getArgument(0)};
  take(before, snapshots, {level.buildOrdinal(before), trips});
  return success();
}

LogicalResult HostSweep::reverse(Builder &b, ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    if (auto scratch = dyn_cast<tile::ScratchOp>(op);
        scratch && activity.isActive(scratch)) {
      Builder after(op);
      after.setInsertionPointAfter(op);
      shadows.add(after, scratch, scratch.getExtents());
    }
  }
  for (Operation *statement : llvm::reverse(ops)) {
    if (collect<tile::GridOp>(statement).empty())
      continue;
    b.setLoc(statement->getLoc());
    SmallVector<Snapshot> snapshots = makeSnapshots(statement, nullptr);
    Builder before(statement);
    take(before, snapshots);
    restore(b, snapshots);
    auto launch = dyn_cast<tile::GridOp>(statement);
    auto loop = dyn_cast<scf::ForOp>(statement);
    if (failed(launch ? reverseLaunch(b, launch, activity, shadows)
               : loop ? reverse(b, loop)
                      : reverse(b, cast<scf::IfOp>(statement))))
      return failure();
  }
  return success();
}

LogicalResult appendReverse(Builder &b, ArrayRef<TensorPair> tensors) {
  Block &body = *b.getBlock();
  auto ops = llvm::to_vector(llvm::make_pointer_range(
      llvm::make_range(b.getInsertionPoint(), std::prev(body.end()))));
  HostSweep sweep(b, tensors);
  Builder end(body.getTerminator());
  if (failed(sweep.reverse(end, ops)))
    return failure();
  sweep.shadows.deliver(end, tensors);
  removeUnneeded(cast<func::FuncOp>(body.getParentOp()), sweep.restorations);
  return success();
}

} // namespace tilec::autodiff
