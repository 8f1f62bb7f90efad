// Atomics on one place take turns, at a few nanoseconds each. So a run of items
// that update the same places becomes one item, which combines its terms and
// updates each place once:
//
//   for n in grid(N):                    for p in grid(P):
//     atomic_add(total[0], f(n))           for n in p's share of N:
//     atomic_add(counts[g(n)], 1)            sum += f(n)
//                                            atomic_add(table[g(n)], 1)
//                                          atomic_add(total[0], sum)
//                                          atomic_add(counts[:], table[:])

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Sums.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_COMBINEATOMICS
#include "compiler/transforms/Passes.h.inc"

/// So many items keep every SM busy to the end.
constexpr int64_t kItemsPerProcessor = 16;
/// A table has the first places of its tensor, and leaves the rest to it.
constexpr int64_t kTableBytes = 16384, kTableRow = 256;

using tile::AtomicKind;

namespace {
/// An atomic whose place, or whose table, is the same along some of the grid's
/// axes.
struct Update {
  tile::AtomicOp op;
  /// The dimension along which it scatters, if it does.
  std::optional<unsigned> scattered;
  /// The scalar ops of the grid that give its place, in order.
  SetVector<Operation *> placing;
  /// The grid's axes on which that depends.
  llvm::SmallBitVector axes;
};
} // namespace

static std::optional<OperationName> findCombiner(tile::AtomicOp op) {
  bool isFloat = getElementTypeOrSelf(op.getTile()).isFloat();
  auto name = [&]<typename Integer, typename Float = Integer>() {
    return OperationName(isFloat ? Float::getOperationName()
                                 : Integer::getOperationName(),
                         op.getContext());
  };
  switch (op.getKind()) {
  case AtomicKind::Add:
    return name.operator()<arith::AddIOp, arith::AddFOp>();
  case AtomicKind::Max:
    return name.operator()<arith::MaxSIOp, arith::MaximumFOp>();
  case AtomicKind::Min:
    return name.operator()<arith::MinSIOp, arith::MinimumFOp>();
  case AtomicKind::UMax:
    return name.operator()<arith::MaxUIOp>();
  case AtomicKind::UMin:
    return name.operator()<arith::MinUIOp>();
  default:
    return std::nullopt;
  }
}

/// Fails unless `value` is arithmetic on the grid's indices and the host's
/// values.
static LogicalResult trace(Value value, tile::GridOp grid, Update &update) {
  if (!isMadeIn(value, grid))
    return success();
  Operation *op = value.getDefiningOp();
  if (!op && value.getParentBlock() == grid.getBody()) {
    update.axes.set(cast<BlockArgument>(value).getArgNumber());
    return success();
  }
  if (!op || !value.getType().isIntOrFloat() || op->getNumRegions() > 0 ||
      !isMemoryEffectFree(op))
    return failure();
  if (update.placing.contains(op))
    return success();
  for (Value operand : op->getOperands())
    if (failed(trace(operand, grid, update)))
      return failure();
  update.placing.insert(op);
  return success();
}

/// Whether nothing in `grid` can tell when `op` takes effect.
static bool isUnobserved(tile::AtomicOp op, tile::GridOp grid) {
  return !anyWithin(grid, [&](Operation *other) {
    auto access = dyn_cast<tile::AccessOpInterface>(other);
    auto atomic = dyn_cast<tile::AtomicOp>(other);
    return access && mayAlias(access.getMemory(), op.getMemory()) &&
           !(atomic && atomic->use_empty() &&
             atomic.getKind() == op.getKind() &&
             atomic.getMemory() == op.getMemory());
  });
}

static std::optional<Update> findUpdate(tile::AtomicOp op, tile::GridOp grid) {
  // Narrower floats would be rounded as often, but while they are smaller.
  if (!findCombiner(op) || op.getSystemScope() || op.getAllRanks() ||
      tile::getElementBytes(op.getType()) < 4 ||
      isMadeIn(op.getMemory(), grid) || !isUnobserved(op, grid))
    return std::nullopt;
  Update update{
      op, std::nullopt, {}, llvm::SmallBitVector(grid.getCounts().size())};
  SmallVector<Value> place(op.getExtents());
  for (auto [dim, offset] : llvm::enumerate(op.getOffsets())) {
    if (tile::getShape(offset).empty())
      place.push_back(offset);
    else if (std::exchange(update.scattered, dim))
      return std::nullopt;
  }
  if (!update.scattered)
    llvm::append_range(place, op.getLengths());
  bool suits = update.scattered
                   ? op.getKind() == AtomicKind::Add &&
                         llvm::all_of(op.getAxes(),
                                      [](int64_t axis) { return axis < 0; }) &&
                         getConstantIntValue(op.getExtents()[*update.scattered])
                                     .value_or(0) *
                                 tile::getElementBytes(op.getType()) <=
                             kTableBytes
                   : op->getParentOp() == grid && !op.getMask();
  if (!suits || llvm::any_of(place, [&](Value value) {
        return failed(trace(value, grid, update));
      }))
    return std::nullopt;
  return update;
}

static Value fill(TileBuilder &b, TypedAttr element, ArrayRef<int64_t> shape) {
  Value scalar = arith::ConstantOp::create(b, element);
  return shape.empty() ? scalar : b.splat(scalar, shape);
}

/// Makes the loop carry the combination of its terms, which `op` then applies.
static void carry(scf::ForOp &loop, tile::AtomicOp op) {
  TileBuilder b(loop);
  OperationName combiner = *findCombiner(op);
  Value term = op.getTile(),
        first = fill(b, getIdentity(combiner, getElementTypeOrSelf(term)),
                     tile::getShape(term));
  IRRewriter rewriter(b);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &at, Location, ArrayRef<BlockArgument> sums) {
        return SmallVector<Value>{
            at.create(op.getLoc(), combiner.getIdentifier(),
                      {sums.front(), term}, term.getType())
                ->getResult(0)};
      }));
  op->moveAfter(loop);
  op.getTileMutable().assign(loop.getResults().back());
}

/// Sends the first places of `op`'s scatter to a table, and adds that up after
/// the loop.
static void tabulate(scf::ForOp loop, tile::AtomicOp op, unsigned dim) {
  TileBuilder b(op.getLoc(), loop);
  Type element = getElementTypeOrSelf(op.getTile());
  Value extent = op.getExtents()[dim], index = op.getOffsets()[dim];
  int64_t places = getConstantIntValue(extent).value_or(
      kTableBytes / tile::getElementBytes(element));
  Value size = b.i64(places);
  Value table = tile::ScratchOp::create(
      b,
      b.getType<tile::MemoryType>(1, element, /*unitDim=*/0, /*alignment=*/16,
                                  /*wholeRows=*/false, /*mappable=*/false),
      size, /*zeroed=*/true);

  b.setInsertionPointAfter(loop);
  auto rows =
      scf::ForOp::create(b, b.i64(0), b.smin(extent, size), b.i64(kTableRow));
  b.setInsertionPointToStart(rows.getBody());
  Type row = tile::getTileType(kTableRow, element);
  Value sums =
      tile::LoadOp::create(b, row, table, rows.getInductionVar(), size,
                           ArrayRef<int64_t>{0}, ArrayRef<int64_t>{1},
                           ValueRange(), ArrayRef<int64_t>(), Value(), Value());
  Value isUsed = element.isFloat()
                     ? arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, sums,
                                             b.zero(row))
                     : b.ne(sums, 0);
  auto flush = cast<tile::AtomicOp>(b.clone(*op));
  SmallVector<int64_t> axes(op.getAxes());
  axes[dim] = 0;
  flush.setAxes(axes);
  flush.getOffsetsMutable()[dim].set(rows.getInductionVar());
  flush.getTileMutable().assign(sums);
  flush.getOld().setType(row);
  flush.getMaskMutable().assign(isUsed);
  flush.getLengthsMutable().clear();
  flush.setLengthAxes({});

  b.setInsertionPoint(op);
  auto own = cast<tile::AtomicOp>(b.clone(*op));
  own.getMemoryMutable().assign(table);
  own.getOffsetsMutable().assign(index);
  own.getExtentsMutable().assign(size);
  own.setAxes({-1});
  own.setSteps({1});
  if (getConstantIntValue(extent))
    return op.erase();
  b.setInsertionPointToStart(
      scf::IfOp::create(b, b.sgt(extent, size)).thenBlock());
  Value isPast = b.sgt(index, places - 1);
  op.getMaskMutable().assign(op.getMask() ? b.bitAnd(isPast, op.getMask())
                                          : isPast);
  op->moveBefore(b.getInsertionBlock()->getTerminator());
}

/// Replaces `grid` by one with a single axis, the first, in place of the
/// `merged` ones. Each item loops over its share of those.
static scf::ForOp mergeItems(tile::GridOp grid,
                             const llvm::SmallBitVector &merged) {
  TileBuilder b(grid);
  Value total = b.i64(1), others = total;
  SmallVector<Value> counts(1);
  for (auto [axis, count] : llvm::enumerate(grid.getCounts())) {
    Value &product = merged[axis] ? total : others;
    product = b.mul(product, b.smax(count, 0));
    if (!merged[axis])
      counts.push_back(count);
  }
  Value most = b.apply<arith::CeilDivSIOp>(
            b.mul(tile::ProcessorsOp::create(b), kItemsPerProcessor),
            b.smax(others, 1)),
        share = b.smax(b.apply<arith::CeilDivSIOp>(total, most), 1),
        parts = b.apply<arith::CeilDivSIOp>(total, share);
  counts.front() = parts;
  auto fewer = tile::GridOp::create(b, counts);
  fewer.setWarps(grid.getWarps());
  fewer.setCluster(grid.getCluster());
  fewer.setPersistent(grid.getPersistent());

  b.setInsertionPointToStart(fewer.getBody());
  ValueRange kept = fewer.getBody()->getArguments();
  // Items that run together stay neighbours, which memory serves best.
  auto loop = scf::ForOp::create(
      b, b.i64(0),
      b.apply<arith::CeilDivSIOp>(b.sub(total, kept.front()), parts), b.i64(1));
  b.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> position(merged.size());
  Value rest = b.add(b.mul(loop.getInductionVar(), parts), kept.front());
  for (int axis : llvm::reverse(llvm::seq<int>(merged.size()))) {
    if (!merged[axis]) {
      position[axis] = kept.back();
      kept = kept.drop_back();
    } else if (axis == merged.find_first()) {
      position[axis] = rest;
    } else {
      Value count = grid.getCounts()[axis],
            quotient = b.apply<arith::FloorDivSIOp>(rest, count);
      position[axis] = b.sub(rest, b.mul(quotient, count));
      rest = quotient;
    }
  }
  IRRewriter(b).inlineBlockBefore(grid.getBody(),
                                  loop.getBody()->getTerminator(), position);
  grid.erase();
  return loop;
}

static void combineAtomics(tile::GridOp grid) {
  // Dots leave time enough between atomics, and want their own loops innermost.
  if (grid.getInnerGrid() || anyWithin(grid, [](Operation *op) {
        return acquires(op) || releases(op) || isa<tile::DotOp>(op);
      }))
    return;
  SmallVector<Update, 1> updates;
  llvm::SmallBitVector merged(grid.getCounts().size());
  for (auto [axis, count] : llvm::enumerate(grid.getCounts()))
    merged[axis] = !isOneInteger(count);
  grid.walk([&](tile::AtomicOp op) {
    if (std::optional<Update> update = findUpdate(op, grid);
        update && (merged & ~update->axes).any()) {
      merged &= ~update->axes;
      updates.push_back(std::move(*update));
    }
  });
  if (updates.empty())
    return;
  scf::ForOp loop = mergeItems(grid, merged);
  for (Update &update : updates) {
    for (Operation *op : update.placing)
      if (loop->isAncestor(op))
        op->moveBefore(loop);
    if (update.scattered)
      tabulate(loop, update.op, *update.scattered);
    else
      carry(loop, update.op);
  }
}

namespace {
struct CombineAtomics : impl::CombineAtomicsBase<CombineAtomics> {
  void runOnOperation() override {
    llvm::for_each(listOutermostGrids(getOperation()), combineAtomics);
  }
};
} // namespace
} // namespace tilec
