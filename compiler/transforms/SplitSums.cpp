// A grid of a few items, each of which sums over a long loop, leaves most SMs
// idle. So a first grid gives each part of that loop an item of its own, and
// the second adds the parts up, in a fixed order, and goes on as the item did.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Sums.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_SPLITSUMS
#include "compiler/transforms/Passes.h.inc"

constexpr size_t kMaxSumRank = 3;
/// In iterations.
constexpr int64_t kLongPart = 16;
/// The second grid reads this many elements at a time, of at most so many
/// parts.
constexpr int64_t kAddedElements = 4096, kAddedParts = 64;
/// In each CTA of a cluster that reads them, so that a thread can ask for many
/// parts at once.
constexpr int64_t kSpreadWarps = 8;

/// Whether any item could do `op` again, at any time, and get the same.
static bool isRepeatable(Operation *root, tile::GridOp grid) {
  return !anyWithin(root, [&](Operation *op) {
    auto load = dyn_cast<tile::LoadOp>(op);
    return load ? isWrittenIn(grid, load.getMemory())
                : isa<scf::WhileOp>(op) ||
                      (op->getNumRegions() == 0 && !isMemoryEffectFree(op));
  });
}

static scf::ForOp findSummingLoop(tile::GridOp grid) {
  auto loops = grid.getOps<scf::ForOp>();
  if (loops.empty() || grid.getInnerGrid() || anyWithin(grid, acquires) ||
      anyWithin(grid, releases))
    return nullptr;
  scf::ForOp loop = *loops.begin();
  bool sums =
      loop.getNumResults() > 0 && getConstantIntValue(loop.getStep()) > 0 &&
      loop.getInductionVar().getType().isInteger(64) &&
      llvm::all_of(loop.getRegionIterArgs(), [](BlockArgument sum) {
        return findCombiner(sum) && tile::getShape(sum).size() <= kMaxSumRank &&
               tile::getElementBytes(sum.getType()) >= 2;
      });
  return sums && std::all_of(
                     grid.getBody()->begin(), ++loop->getIterator(),
                     [&](Operation &op) { return isRepeatable(&op, grid); })
             ? loop
             : nullptr;
}

namespace {
/// The scratch for one of the loop's sums: an item, a part, and the sum's own
/// axes.
struct PartialSums {
  PartialSums(TileBuilder &host, BlockArgument sum, Value items, Value parts);
  void store(TileBuilder &b, Value sum, Value item, Value part) const;
  /// Combines all of an item's parts with `initial`.
  Value combine(TileBuilder &b, Value initial, Value item) const;

  Value apply(TileBuilder &b, Value first, Value second) const {
    return b
        .OpBuilder::create(b.getLoc(), combiner.getIdentifier(),
                           {first, second}, first.getType())
        ->getResult(0);
  }
  Value createIdentity(TileBuilder &b, ArrayRef<int64_t> sides) const {
    Value scalar = arith::ConstantOp::create(b, getIdentity(combiner, element));
    return sides.empty() ? scalar : b.splat(scalar, sides);
  }
  SmallVector<Value> getOffsets(TileBuilder &b, Value item, Value part) const {
    SmallVector<Value> offsets{item, part};
    offsets.resize(extents.size(), b.i64(0));
    return offsets;
  }

  OperationName combiner;
  Type element;
  ArrayRef<int64_t> shape;
  SmallVector<Value> extents;
  Value memory;
};
} // namespace

PartialSums::PartialSums(TileBuilder &host, BlockArgument sum, Value items,
                         Value parts)
    : combiner(*findCombiner(sum)), element(getElementTypeOrSelf(sum)),
      shape(tile::getShape(sum)), extents{items, parts} {
  for (int64_t size : shape)
    extents.push_back(host.i64(size));
  memory = tile::ScratchOp::create(
      host,
      host.getType<tile::MemoryType>(extents.size(), element,
                                     extents.size() - 1, /*alignment=*/16,
                                     /*wholeRows=*/false, /*mappable=*/true),
      extents);
}

void PartialSums::store(TileBuilder &b, Value sum, Value item,
                        Value part) const {
  SmallVector<int64_t> axes{-1, -1};
  llvm::append_range(axes, llvm::seq(std::ssize(shape)));
  tile::StoreOp::create(b, sum, memory, getOffsets(b, item, part), extents,
                        axes, SmallVector<int64_t>(axes.size(), 1),
                        ValueRange(), ArrayRef<int64_t>(), Value());
}

Value PartialSums::combine(TileBuilder &b, Value initial, Value item) const {
  OpBuilder::InsertionGuard guard(b);
  SmallVector<int64_t> stack(shape);
  stack.insert(stack.begin(), std::clamp<int64_t>(
                                  llvm::bit_floor<uint64_t>(
                                      kAddedElements / llvm::product_of(shape)),
                                  1, kAddedParts));
  auto loop = scf::ForOp::create(b, b.i64(0), extents[1], b.i64(stack.front()),
                                 initial);
  b.setInsertionPointToStart(loop.getBody());
  auto axes = llvm::to_vector(llvm::seq<int64_t>(-1, stack.size()));
  Value parts = tile::LoadOp::create(
      b, tile::getTileType(stack, element), memory,
      getOffsets(b, item, loop.getInductionVar()), extents, axes,
      SmallVector<int64_t>(axes.size(), 1), ValueRange(), ArrayRef<int64_t>(),
      Value(), createIdentity(b, stack));
  auto total =
      tile::ReduceOp::create(b, initial.getType(), parts, createIdentity(b, {}),
                             /*axis=*/0, /*commutative=*/true);
  scf::YieldOp::create(b,
                       apply(b, loop.getRegionIterArg(0), total.getResult(0)));
  Block *body = b.createBlock(&total.getCombiner(), {}, {element, element},
                              {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(b,
                        apply(b, body->getArgument(0), body->getArgument(1)));
  return loop.getResult(0);
}

static Value countIterations(TileBuilder &b, scf::ForOp loop) {
  Value first = loop.getLowerBound();
  return b.apply<arith::CeilDivSIOp>(
      b.sub(b.smax(loop.getUpperBound(), first), first), loop.getStep());
}

static Value numberItem(TileBuilder &b, ValueRange indices, ValueRange counts) {
  Value item = b.i64(0);
  for (auto [index, count] : llvm::zip_equal(indices, counts))
    item = b.add(b.mul(item, count), index);
  return item;
}

static void split(tile::GridOp grid, scf::ForOp loop, int64_t itemsPerProcessor,
                  int64_t clusterCtas) {
  TileBuilder b(grid);
  Value items = b.i64(1);
  for (Value count : grid.getCounts())
    items = b.mul(items, b.smax(count, 0));
  auto countParts = [&](int64_t perProcessor) {
    return b.apply<arith::FloorDivSIOp>(
        b.mul(tile::ProcessorsOp::create(b), perProcessor), b.smax(items, 1));
  };
  Value parts = countParts(itemsPerProcessor);
  if (llvm::none_of(loop->getOperands().take_front(3),
                    [&](Value bound) { return isMadeIn(bound, grid); })) {
    Value iterations = countIterations(b, loop);
    // Each part ends with a meeting of its warps, so short ones come in half
    // the number.
    Value enough =
        b.smax(b.udiv(iterations, kLongPart),
               countParts(llvm::divideCeilSigned(itemsPerProcessor, 2)));
    parts = b.smin(parts, b.smin(enough, iterations));
  }
  parts = b.smax(parts, 1);
  auto sums =
      llvm::map_to_vector(loop.getRegionIterArgs(), [&](BlockArgument sum) {
        return PartialSums(b, sum, items, parts);
      });

  // The parts come first, so that the items that run together read the same
  // stretch of the loop.
  SmallVector<Value> counts{parts};
  llvm::append_range(counts, grid.getCounts());
  auto first = tile::GridOp::create(b, counts);
  first.setWarps(grid.getWarps());
  first.setStages(grid.getStages());
  Value part = first.getBody()->getArgument(0);
  ValueRange indices = first.getBody()->getArguments().drop_front();
  IRMapping copies;
  copies.map(grid.getBody()->getArguments(), indices);
  b.setInsertionPointToStart(first.getBody());
  for (Operation &op :
       llvm::make_range(grid.getBody()->begin(), ++loop->getIterator()))
    b.clone(op, copies);
  auto own = cast<scf::ForOp>(copies.lookup(loop.getOperation()));
  Value item = numberItem(b, indices, grid.getCounts());
  for (auto [sum, result] : llvm::zip_equal(sums, own.getResults()))
    sum.store(b, result, item, part);
  b.setInsertionPoint(own);
  Value iterations = countIterations(b, own),
        share = b.apply<arith::CeilDivSIOp>(iterations, parts);
  auto findStart = [&](Value number) {
    return b.add(
        own.getLowerBound(),
        b.mul(b.smin(b.mul(number, share), iterations), own.getStep()));
  };
  own.setUpperBound(findStart(b.add(part, 1)));
  own.setLowerBound(findStart(part));
  for (auto [sum, initial] : llvm::zip_equal(sums, own.getInitArgsMutable()))
    initial.set(sum.createIdentity(b, sum.shape));

  b.setInsertionPoint(loop);
  item = numberItem(b, grid.getBody()->getArguments(), grid.getCounts());
  for (auto [sum, initial, result] :
       llvm::zip_equal(sums, loop.getInitArgs(), loop.getResults()))
    result.replaceAllUsesWith(sum.combine(b, initial, item));
  loop.erase();
  grid.setStages(std::nullopt);
  // There are few items, and one SM would take long to read large parts.
  int64_t ctas = llvm::bit_floor<uint64_t>(std::min(
      2 * llvm::product_of(sums.front().shape) / kAddedElements, clusterCtas));
  if (ctas > 2 &&
      !anyWithin(grid,
                 llvm::IsaPred<tile::DotOp, tile::PermuteOp, tile::SliceOp,
                               tile::ConcatOp, tile::GatherOp>)) {
    grid.setCluster(ctas);
    grid.setWarps(kSpreadWarps);
  }
}

namespace {
struct SplitSums : impl::SplitSumsBase<SplitSums> {
  using Base::Base;
  void runOnOperation() override {
    auto grids = listOutermostGrids(getOperation());
    auto loops = llvm::map_to_vector(grids, findSummingLoop);
    if (!grids.empty() && llvm::all_of(loops, std::logical_not()))
      mlir::emitRemark(grids.front().getLoc())
          << "ignoring 'split=" << itemsPerProcessor.getValue()
          << "': no grid here starts with a loop that only sums";
    for (auto [grid, loop] : llvm::zip_equal(grids, loops))
      if (loop)
        split(grid, loop, itemsPerProcessor, clusterCtas);
  }
};
} // namespace

} // namespace tilec
