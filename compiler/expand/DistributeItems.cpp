#include "compiler/analysis/Accesses.h"
#include "compiler/expand/ClaimItems.h"
#include "compiler/expand/HostScalars.h"
#include "compiler/expand/Passes.h"
#include "compiler/schedule/Schedule.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_DISTRIBUTEITEMS
#include "compiler/expand/Passes.h.inc"

namespace {

/// Numbers the positions of a grid: row-major, or with its last two axes
/// walked in bands of rows, column by column.
class ItemOrder {
public:
  /// Emits all that does not depend on the item.
  ItemOrder(TileBuilder &b, ValueRange counts, int64_t band) : band(band) {
    total = countItems(b, counts);
    for (Value count : counts)
      divisors.push_back(Divisor::getForCount(b, count));
    if (band == 1)
      return;
    Value columns = divisors.pop_back_val().value,
          rows = divisors.pop_back_val().value;
    divisors.push_back(Divisor::getForCount(b, b.mul(rows, columns)));
    lastColumn = b.sub(columns, 1);
    wholeBands = b.udiv(rows, band);
    bandItems = Divisor::getForCount(b, b.mul(columns, band));
    lastBandRows = Divisor::getForCount(b, b.urem(rows, band));
  }

  Value getTotal() const { return total; }

  SmallVector<Value> getPosition(TileBuilder &b, Value item) const {
    SmallVector<Value> position(divisors.size());
    for (size_t axis = divisors.size() - 1; axis > 0; --axis)
      std::tie(item, position[axis]) = divisors[axis].divide(b, item);
    position.front() = item;
    if (band == 1)
      return position;

    auto [index, within] = bandItems.divide(b, position.pop_back_val());
    auto [column, row] = lastBandRows.divide(b, within);
    Value isWhole = b.slt(index, wholeBands);
    row = b.select(isWhole, b.urem(within, band), row);
    column = b.select(isWhole, b.udiv(within, band), column);
    // Odd bands walk back, starting with the columns that L2 still holds.
    position.append({b.add(b.mul(index, band), row),
                     b.select(b.eq(b.bitAnd(index, 1), 0), column,
                              b.sub(lastColumn, column))});
    return position;
  }

private:
  int64_t band;
  Value total, lastColumn, wholeBands;
  SmallVector<Divisor> divisors;
  Divisor bandItems, lastBandRows;
};

} // namespace

/// The position of the item that a cluster takes in `round`, where items grow
/// or shrink along `axis`. They are lined up as last, first, last but one,
/// second, and so on, and a cluster takes two neighbours, so all do about the
/// same work.
///
/// Its `seat` among two rounds' items moves on by one each round, so that it
/// does not meet the same pair of every row. The last two rounds deal out
/// single items as far as they go.
static SmallVector<Value> getPairedPosition(TileBuilder &b,
                                            const ItemOrder &order, Value count,
                                            int64_t axis, Value round,
                                            Value seat, ProgramOp program) {
  Value cluster = program.getClusterIndex(),
        clusters = program.getClusterCount();
  Value isSecond = b.bitAnd(seat, 1);
  Value first = b.sub(b.sub(round, cluster), b.mul(isSecond, clusters));
  Value pairs = b.smax(b.sub(b.sub(order.getTotal(), first), clusters), 0);
  Value item = b.add(
      first,
      b.select(b.slt(pairs, clusters),
               b.add(cluster, b.add(b.smin(cluster, pairs), isSecond)), seat));

  SmallVector<Value> position = order.getPosition(b, item);
  Value place = position.pop_back_val(), last = b.sub(count, 1);
  // After an odd count the line runs back, so that the middle items meet.
  place = b.select(b.eq(b.bitAnd(b.sub(item, place), 1), 0), place,
                   b.sub(last, place));
  position.insert(position.begin() + axis,
                  b.select(b.eq(b.bitAnd(place, 1), 0),
                           b.sub(last, b.shr(place, 1)), b.shr(place, 1)));
  return position;
}

/// Moves every access to a written tensor outside it, unless `isReal`.
static void disarmUnless(Value isReal, scf::ForOp loop) {
  loop.walk([&](tile::AccessOpInterface access) {
    if (!isWrittenIn(loop, access.getMemory()))
      return;
    TileBuilder b(access);
    if (!access.getOffsets().empty()) {
      OpOperand &offset =
          access->getOpOperand(access.getOffsets().getBeginOperandIndex());
      offset.set(b.select(isReal, offset.get(), int64_t{1} << 62));
      return;
    }
    // A tensor of rank 0 has no outside.
    ArrayRef<int64_t> shape = tile::getShape(access.getTile());
    Value mask = shape.empty() ? isReal : b.splat(isReal, shape);
    mask = access.getMask() ? b.bitAnd(mask, access.getMask()) : mask;
    TypeSwitch<Operation *>(access)
        .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(
            [&](auto op) { op.getMaskMutable().assign(mask); });
  });
}

/// The counts of `grid`, in clusters if it is the innermost.
static SmallVector<Value> countClusters(TileBuilder &b, tile::GridOp grid,
                                        GridPlanAttr plan) {
  SmallVector<Value> counts(grid.getCounts());
  if (grid.getInnerGrid())
    return counts;
  for (auto [axis, count] : llvm::enumerate(counts))
    if (int64_t ctas = plan.countCtasAlong(axis); ctas > 1)
      count = b.udiv(b.add(b.smax(count, 0), ctas - 1), ctas);
  return counts;
}

/// Moves `grid`'s body into `loop`, as this CTA's item of those at `position`.
static void inlineItem(TileBuilder &b, tile::GridOp grid,
                       SmallVector<Value> position, scf::ForOp loop) {
  auto program = loop->getParentOfType<ProgramOp>();
  GridPlanAttr plan = program.getPlan();
  Value isReal;
  // A cluster's spare CTAs repeat the last item, to do their share of loads.
  auto spread = [&](int64_t axis, Value place) {
    Value count = grid.getCounts()[axis],
          index =
              b.add(b.mul(position[axis], plan.countCtasAlong(axis)), place),
          isWithin = b.slt(index, count);
    position[axis] = b.select(isWithin, index, b.sub(count, 1));
    isReal = isReal ? b.bitAnd(isReal, isWithin) : isWithin;
  };
  if (plan.getLines() > 1) {
    int64_t length = plan.getClusterSide(/*across=*/false);
    spread(plan.getClusterAxis(), b.urem(program.getRank(), length));
    spread(plan.getCrossAxis(), b.udiv(program.getRank(), length));
  } else if (plan.getCluster() > 1 && !grid.getInnerGrid()) {
    spread(plan.getClusterAxis(), program.getRank());
  }
  IRRewriter(b).inlineBlockBefore(grid.getBody(), b.getInsertionBlock(),
                                  b.getInsertionPoint(), position);
  if (isReal)
    disarmUnless(isReal, loop);
}

static scf::ForOp createItemLoop(TileBuilder &b, tile::GridOp grid,
                                 Schedule &schedule, Value first, Value total,
                                 Value step, ValueRange carried = {}) {
  auto loop = scf::ForOp::create(b, first, total, step, carried);
  loop->setAttr(kPlanAttr, b.getAttr<LoopPlanAttr>(/*items=*/true, /*unroll=*/1,
                                                   /*never_empty=*/false,
                                                   /*dealt_up_to=*/0));
  schedule.forget(grid);
  b.setInsertionPointToStart(loop.getBody());
  return loop;
}

/// Deals the items of a ragged nest round the clusters: each walks the outer
/// grids in full. `skip` is how many items come before this cluster's next
/// one, and the result is the same after `grid`.
static Value distributeRagged(TileBuilder &b, tile::GridOp grid,
                              Schedule &schedule, Value skip, Value clusters) {
  ItemOrder order(b, countClusters(b, grid, schedule.grid), /*band=*/1);
  Value total = order.getTotal();
  tile::GridOp inner = grid.getInnerGrid();
  scf::ForOp loop =
      inner ? createItemLoop(b, grid, schedule, b.i64(0), total, b.i64(1), skip)
            : createItemLoop(b, grid, schedule, skip, total, clusters);
  inlineItem(b, grid, order.getPosition(b, loop.getInductionVar()), loop);
  if (inner) {
    scf::YieldOp::create(b,
                         distributeRagged(b, inner, schedule,
                                          loop.getRegionIterArg(0), clusters));
    inner.erase();
  }
  b.setInsertionPointAfter(loop);
  if (inner)
    return loop.getResult(0);
  Value pastLast = b.urem(b.sub(b.sub(total, 1), skip), clusters);
  return b.select(b.slt(skip, total), b.sub(b.sub(clusters, 1), pastLast),
                  b.sub(skip, total));
}

/// Readies `scratch` for an item.
static void clear(tile::ScratchOp scratch) {
  TileBuilder b(scratch);
  b.setInsertionPointAfter(scratch);
  // The CTA's last item may still be using it.
  if (Operation *before = scratch->getPrevNode();
      isa_and_present<BarrierOp>(before))
    before->erase();
  BarrierOp::create(b);
  auto shape = llvm::map_to_vector(scratch.getExtents(), [](Value extent) {
    return getConstantIntValue(extent).value_or(0);
  });
  if (!scratch.getZeroed() || llvm::product_of(shape) == 0)
    return;
  // In tiles that any warp can hold.
  SmallVector<int64_t> part(shape);
  int64_t room = 2048;
  for (int64_t &size : llvm::reverse(part)) {
    size = std::min(size, room);
    room /= size;
  }
  SmallVector<Value> corner;
  for (auto [size, step] : llvm::zip_equal(shape, part)) {
    auto loop = scf::ForOp::create(b, b.i64(0), b.i64(size), b.i64(step));
    b.setInsertionPointToStart(loop.getBody());
    corner.push_back(loop.getInductionVar());
  }
  Type element = scratch.getType().getElementType();
  // The last axis has one part, or parts of 2048.
  tile::SpanFacts facts{
      .offsetDivisor = 16,
      .extentDivisor = std::gcd(shape.empty() ? 1 : shape.back(), int64_t{16})};
  tile::StoreOp::create(b, b.zero(tile::getTileType(part, element)), scratch,
                        corner, scratch.getExtents(),
                        llvm::to_vector(llvm::seq<int64_t>(shape.size())),
                        SmallVector<int64_t>(corner.size(), 1), ValueRange(),
                        ArrayRef<int64_t>(), Value())
      .setSpanFacts(facts);
}

/// Replaces an item's private tensor by its CTA's share of one on the host.
static void hoistScratch(tile::ScratchOp scratch, ProgramOp program) {
  TileBuilder host(program);
  tile::MemoryType type = scratch.getType();
  SmallVector<Value> extents{program.getClusters()};
  for (Value extent : scratch.getExtents())
    extents.push_back(host.i64(getConstantIntValue(extent).value_or(0)));
  Value all = tile::ScratchOp::create(
      host,
      tile::MemoryType::get(type.getContext(), type.getRank() + 1,
                            type.getElementType(), type.getRank(),
                            type.getAlignment(), type.getWholeRows(), false),
      extents);
  auto prepend = [](auto first, auto rest) {
    SmallVector<decltype(first)> list{first};
    llvm::append_range(list, rest);
    return list;
  };

  for (OpOperand &use : llvm::make_early_inc_range(scratch->getUses())) {
    use.set(all);
    TypeSwitch<Operation *>(use.getOwner())
        .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::WaitOp>(
            [&](auto access) {
              access.setAxes(prepend(int64_t{-1}, access.getAxes()));
              access.setSteps(prepend(int64_t{1}, access.getSteps()));
              access.getOffsetsMutable().assign(
                  prepend(program.getClusterIndex(), access.getOffsets()));
              access.getExtentsMutable().assign(
                  prepend(extents.front(), access.getExtents()));
            });
  }
  scratch.erase();
}

static void distribute(tile::GridOp grid, Schedule &schedule) {
  GridPlanAttr plan = schedule.grid;
  divideByReciprocals(grid);
  TileBuilder b(grid);
  SmallVector<Value> counts = countClusters(b, grid, plan);
  int64_t uneven =
      plan.getClaiming() || grid.getInnerGrid() ? -1 : plan.getUnevenAxis();
  if (uneven >= 0)
    std::rotate(counts.begin() + uneven, counts.begin() + uneven + 1,
                counts.end());
  ItemOrder order(b, counts, plan.getBand());

  SmallVector<tile::ScratchOp> scratches;
  grid.walk([&](tile::ScratchOp scratch) {
    clear(scratch);
    if (!schedule.isOnChip(scratch))
      scratches.push_back(scratch);
  });
  // No SM holds more than 32 CTAs, and each one costs a copy of the scratch.
  Value enough =
      b.mul(tile::ProcessorsOp::create(b), scratches.empty() ? 32 : 8);
  Value clusters = order.getTotal();
  if (grid.getInnerGrid())
    clusters = b.select(b.sgt(clusters, 0), enough, 0);
  else if (!scratches.empty())
    clusters = b.smin(clusters, enough);

  auto program =
      ProgramOp::create(b, clusters, /*spill=*/Value(), plan, ScheduleAttr());
  b.createBlock(&program.getRegion(), {}, SmallVector<Type>(3, b.getI64Type()),
                SmallVector<Location>(3, b.getLoc()));
  if (plan.getClaiming()) {
    schedule.forget(grid);
    if (tile::GridOp inner = grid.getInnerGrid())
      schedule.forget(inner);
    claimItems(b, grid, schedule, program);
  } else if (grid.getInnerGrid()) {
    distributeRagged(b, grid, schedule, program.getClusterIndex(),
                     program.getClusterCount());
  } else {
    SmallVector<Value> carried;
    if (uneven >= 0)
      carried.push_back(b.shl(b.resize(program.getClusterIndex(), 32), 1));
    scf::ForOp loop =
        createItemLoop(b, grid, schedule, program.getClusterIndex(),
                       order.getTotal(), program.getClusterCount(), carried);
    Value round = loop.getInductionVar();
    SmallVector<Value> position;
    if (uneven < 0) {
      position = order.getPosition(b, round);
    } else {
      Value seat = loop.getRegionIterArg(0), next = b.add(seat, 1);
      Value wraps =
          b.eq(b.shr(next, 1), b.resize(program.getClusterCount(), 32));
      b.setInsertionPoint(
          scf::YieldOp::create(b, b.select(wraps, b.i32(0), next)));
      position = getPairedPosition(b, order, counts.back(), uneven, round,
                                   b.resize(seat, 64), program);
    }
    inlineItem(b, grid, position, loop);
  }
  grid.erase();
  for (tile::ScratchOp scratch : scratches)
    hoistScratch(scratch, program);
  if (plan.getProducerWarps() > 0)
    moveInvariantsToHost(program);
  program.setScheduleAttr(schedule.getAttr(program));
}

namespace {
struct DistributeItems : impl::DistributeItemsBase<DistributeItems> {
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation())) {
      FailureOr<Schedule> schedule = Schedule::read(
          grid, grid->getAttrOfType<ScheduleAttr>(kScheduleAttr));
      if (failed(schedule) || failed(verifySchedule(grid, *schedule)))
        return signalPassFailure();
      distribute(grid, *schedule);
    }
  }
};
} // namespace
} // namespace tilec
