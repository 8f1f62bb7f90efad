// Items of unlike lengths go to whichever CTA is ready. Each starts with the
// item of its own number, and claims later numbers from a counter. Only the
// producer turns a number into a position, while the others finish their item:
//
//   number = this CTA's
//   while (position = relay(locate(number))) is one:
//     item(position)
//     number = CTAs + claim()

#include "compiler/expand/ClaimItems.h"
#include "compiler/expand/HostScalars.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static SmallVector<Value> locateInRows(TileBuilder &b, ValueRange counts,
                                       Value number) {
  SmallVector<Value> position(counts.size());
  auto program = b.getBlock()->getParentOp()->getParentOfType<ProgramOp>();
  for (size_t axis = counts.size(); axis-- > 0;) {
    if (axis == 0) {
      position[axis] = number;
    } else if (areValuesDefinedAbove(counts.slice(axis, 1),
                                     program.getRegion())) {
      TileBuilder host(program);
      std::tie(number, position[axis]) =
          Divisor::getForCount(host, counts[axis]).divide(b, number);
    } else {
      Value count = b.smax(counts[axis], 1);
      position[axis] = b.urem(number, count);
      number = b.udiv(number, count);
    }
  }
  return position;
}

/// Rows along the uneven axis go in bands, and a band's longest items first.
/// A band has twice as many items as there are CTAs. With fewer a long one
/// would end last, and with more they would share less in L2.
static SmallVector<Value> locate(TileBuilder &b, SmallVector<Value> counts,
                                 Value number, ProgramOp program) {
  int64_t axis = program.getPlan().getUnevenAxis();
  if (axis < 0)
    return locateInRows(b, counts, number);
  Value count = b.smax(counts[axis], 1);
  counts.erase(counts.begin() + axis);
  Value rows = countItems(b, counts),
        band = b.add(b.udiv(b.mul(program.getClusterCount(), 2), count), 1),
        bandItems = b.mul(band, count);
  // Counted from the end, so that the last band is a whole one.
  Value fromEnd = b.sub(b.sub(b.mul(rows, count), 1), number);
  Value rowsAfter = b.mul(b.udiv(fromEnd, bandItems), band),
        within = b.urem(fromEnd, bandItems);
  band = b.clamp(b.sub(rows, rowsAfter), 1, band);
  SmallVector<Value> position = locateInRows(
      b, counts, b.sub(b.sub(rows, 1), b.add(rowsAfter, b.urem(within, band))));
  Value place = b.udiv(within, band);
  position.insert(position.begin() + axis, program.getPlan().getGrows()
                                               ? place
                                               : b.sub(b.sub(count, 1), place));
  return position;
}

/// The counts of the inner grid in the item `outer` of `grid`.
static SmallVector<Value> findInnerCounts(TileBuilder &b, tile::GridOp grid,
                                          Value outer) {
  IRMapping mapping;
  mapping.map(grid.getBody()->getArguments(),
              locateInRows(b, grid.getCounts(), outer));
  tile::GridOp inner = grid.getInnerGrid();
  for (Operation &op :
       llvm::make_range(grid.getBody()->begin(), inner->getIterator()))
    b.clone(op, mapping);
  return llvm::map_to_vector(inner.getCounts(), [&](Value count) {
    return mapping.lookupOrDefault(count);
  });
}

/// Walks on from the item `outer` of `grid`, before which lie `passed` inner
/// items, to the one that holds `number`. Gives the two anew, and its counts.
static ValueRange walkTo(TileBuilder &b, tile::GridOp grid, Value number,
                         Value outer, Value passed) {
  size_t rank = grid.getInnerGrid().getCounts().size();
  Value outers = countItems(b, grid.getCounts());
  auto walk =
      scf::WhileOp::create(b, SmallVector<Type>(2 + rank, b.getI64Type()),
                           ValueRange{outer, passed}, nullptr, nullptr);
  b.setInsertionPointToStart(walk.getBeforeBody());
  SmallVector<Value> state(walk.getBeforeArguments());
  state.append(findInnerCounts(b, grid, b.smin(state[0], b.sub(outers, 1))));
  Value end = b.add(state[1], countItems(b, ArrayRef(state).drop_front(2)));
  scf::ConditionOp::create(
      b, b.bitAnd(b.slt(state[0], outers), b.sgt(b.add(number, 1), end)),
      state);
  b.setInsertionPointToStart(walk.getAfterBody());
  ValueRange seen = walk.getAfterArguments();
  scf::YieldOp::create(
      b, ValueRange{b.add(seen[0], 1),
                    b.add(seen[1], countItems(b, seen.drop_front(2)))});
  b.setInsertionPointAfter(walk);
  return walk.getResults();
}

/// The counter cannot win back the launch that clears it in one wave, nor where
/// the schedule deals short items out.
static Value testClaims(TileBuilder &host, tile::GridOp grid,
                        const Schedule &schedule, ProgramOp program) {
  Value claims = host.sgt(program.getClusters(),
                          tile::ProcessorsOp::create(host).getCount());
  grid.walk([&](scf::ForOp loop) {
    if (auto plan = schedule.getPlan<LoopPlanAttr>(loop);
        plan && plan.getDealtUpTo() > 0)
      claims = host.bitAnd(
          claims, host.sgt(host.sub(loop.getUpperBound(), loop.getLowerBound()),
                           host.mul(loop.getStep(), plan.getDealtUpTo())));
  });
  return claims;
}

/// A fill between two launches keeps the second from starting while the first
/// ends. So `counter` is cleared before the earliest that its size allows.
static void hoistAboveLaunches(tile::ScratchOp counter) {
  SetVector<Operation *> moving;
  moving.insert(counter);
  Operation *place = nullptr;
  for (Operation *op = counter->getPrevNode(); op; op = op->getPrevNode()) {
    if (isa<ProgramOp, tile::GridOp>(op))
      place = op;
    if (llvm::none_of(op->getUsers(),
                      [&](Operation *user) { return moving.contains(user); }))
      continue;
    if (!isPure(op) || op->getNumRegions() > 0)
      break;
    moving.insert(op);
  }
  for (Operation *op : llvm::reverse(moving))
    if (place && place->isBeforeInBlock(op))
      op->moveBefore(place);
}

void claimItems(TileBuilder &b, tile::GridOp grid, const Schedule &schedule,
                ProgramOp program) {
  TileBuilder host(program);
  Value claims = testClaims(host, grid, schedule, program);
  auto counter = tile::ScratchOp::create(
      host, b.getType<tile::MemoryType>(1, b.getI64Type(), 0, 16, true, false),
      host.resize(claims, 64), /*zeroed=*/true);
  hoistAboveLaunches(counter);
  tile::GridOp inner = grid.getInnerGrid();
  size_t outerRank = grid.getCounts().size(),
         rank = outerRank + (inner ? inner.getCounts().size() : 0);
  SmallVector<Value> initial{program.getClusterIndex()};
  initial.append(inner ? 2 : 0, b.i64(0));
  auto loop = scf::WhileOp::create(
      b, SmallVector<Type>(rank + initial.size(), b.getI64Type()), initial,
      nullptr, nullptr);

  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange state = loop.getBeforeArguments(), walked;
  Value number = state[0];
  SmallVector<Value> position;
  if (inner) {
    walked = walkTo(b, grid, number, state[1], state[2]);
    position = locateInRows(b, grid.getCounts(), walked[0]);
    position.append(
        locate(b, walked.drop_front(2), b.sub(number, walked[1]), program));
  } else {
    position = locate(b, grid.getCounts(), number, program);
  }
  Value exists =
      b.slt(inner ? walked[0] : number, countItems(b, grid.getCounts()));
  position[0] = b.select(exists, position[0], -1);
  SmallVector<Value> passed(
      RelayOp::create(b, ValueRange(position).getTypes(), position)
          .getPosition());
  passed.push_back(number);
  llvm::append_range(passed, walked.take_front(2));
  scf::ConditionOp::create(b, b.sgt(passed[0], -1), passed);

  Block *body = loop.getAfterBody();
  ValueRange seen = body->getArguments();
  b.setInsertionPointToStart(body);
  auto claimed = scf::IfOp::create(
      b, claims,
      [&](OpBuilder &at, Location loc) {
        scf::YieldOp::create(at, loc,
                             ClaimOp::create(at, loc, counter).getResult());
      },
      [&](OpBuilder &at, Location loc) {
        scf::YieldOp::create(at, loc, seen[rank]);
      });
  SmallVector<Value> next{
      b.add(program.getClusterCount(), claimed.getResult(0))};
  llvm::append_range(next, seen.drop_front(rank + 1));
  scf::YieldOp::create(b, next);
  IRRewriter rewriter(b);
  rewriter.inlineBlockBefore(grid.getBody(), claimed,
                             seen.take_front(outerRank));
  if (inner) {
    rewriter.inlineBlockBefore(inner.getBody(), inner,
                               seen.slice(outerRank, rank - outerRank));
    inner.erase();
  }
}

} // namespace tilec
