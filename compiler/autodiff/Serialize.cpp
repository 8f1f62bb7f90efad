#include "compiler/autodiff/Serialize.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/autodiff/Overlap.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::autodiff {

/// The axes of its tile along which two positions may reach one element.
static SmallVector<int64_t> findCrowdedAxes(tile::AccessOpInterface add) {
  ArrayRef<int64_t> shape = tile::getShape(add.getTile());
  return llvm::filter_to_vector(
      llvm::seq(std::ssize(shape)),
      [&](int64_t axis) { return shape[axis] > 1 && !add.getDimAlong(axis); });
}

static void addInOrder(tile::AtomicOp add) {
  Builder b(add);
  Place place = Place::of(add);
  ArrayRef<int64_t> shape = tile::getShape(add.getTile());
  SmallVector<int64_t> crowded = findCrowdedAxes(add);
  for (int64_t axis : crowded) {
    Value turn = b.enterLoop(b.i64(0), b.i64(shape[axis]), b.i64(1))
                     .getInductionVar(),
          isDue = b.eq(b.coordinates(shape, axis, b.getI64Type()),
                       b.splat(turn, shape));
    place.mask = place.mask ? b.bitAnd(place.mask, isDue) : isDue;
  }
  b.store(b.fadd(b.load(add.getMemory(), place, shape), add.getTile()),
          add.getMemory(), place);
  for (size_t open = crowded.size(); open > 0; --open)
    b.yield();
  add.erase();
}

/// Leaves `grid` only the axes in `kept`. An inner grid that has none is gone.
static void makeLoops(tile::GridOp grid, const DenseSet<Value> &kept) {
  Builder b(grid);
  SmallVector<Value> counts, position;
  for (auto [index, count] :
       llvm::zip_equal(grid.getBody()->getArguments(), grid.getCounts()))
    if (kept.contains(index))
      counts.push_back(count);
  ValueRange indices;
  if (!grid->getParentOfType<tile::GridOp>()) {
    if (counts.empty())
      counts.push_back(b.i64(1));
    Block *body = tile::GridOp::create(b, counts).getBody();
    indices = body->getArguments();
    b.setInsertionPointToStart(body);
  }
  for (auto [index, count] :
       llvm::zip_equal(grid.getBody()->getArguments(), grid.getCounts())) {
    if (kept.contains(index)) {
      position.push_back(indices.front());
      indices = indices.drop_front();
      continue;
    }
    auto loop = scf::ForOp::create(b, b.i64(0), count, b.i64(1));
    position.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  IRRewriter(b).inlineBlockBefore(grid.getBody(), b.getBlock(),
                                  b.getInsertionPoint(), position);
  grid.erase();
}

static void serializeAdds(tile::GridOp launch) {
  llvm::MapVector<Value, SmallVector<tile::AccessOpInterface>> byStorage;
  for (tile::AtomicOp add : collect<tile::AtomicOp>(launch))
    if (isPlainAdd(add))
      byStorage[tile::getStorage(add.getMemory())].push_back(add);
  ValueRange axes = launch.getBody()->getArguments();
  DenseSet<Value> kept(axes.begin(), axes.end());
  bool itemsMeet = false;
  for (auto &[storage, adds] : byStorage) {
    Region *scope = launch->getParentRegion();
    bool isPrivate = launch.getRegion().isAncestor(storage.getParentRegion());
    if (reachOnce(adds, isPrivate ? storage.getParentRegion() : scope))
      continue;
    if (!isPrivate) {
      itemsMeet = true;
      llvm::set_intersect(kept, findToldCounters(adds, scope));
    }
    for (tile::AccessOpInterface add : adds)
      addInOrder(cast<tile::AtomicOp>(add));
  }
  if (!itemsMeet)
    return;
  if (tile::GridOp inner = launch.getInnerGrid())
    makeLoops(inner, {});
  makeLoops(launch, kept);
}

void serializeAdds(func::FuncOp kernel) {
  for (tile::GridOp launch : listOutermostGrids(kernel))
    serializeAdds(launch);
}

} // namespace tilec::autodiff
