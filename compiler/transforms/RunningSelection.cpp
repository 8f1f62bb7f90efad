#include "compiler/transforms/RunningSelection.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {

/// The candidates are ranked by comparing each with each.
constexpr int64_t kMostComparisons = 32768, kLeastSurplus = 8;

static int64_t countCandidates(int64_t kept) {
  return llvm::alignTo((kept * 3 / 2) + 16, 32);
}

static bool isRunningSelection(tile::SortOp sort, int64_t used) {
  ArrayRef<int64_t> shape = tile::getShape(sort.getResult(0));
  auto keys = sort.getSources().front().getDefiningOp<tile::ConcatOp>();
  if (!keys || sort.getLength() || sort.getAxis() + 1 != shape.size() ||
      shape.size() > 2 || !isa<BlockArgument>(keys.getSources().front()) ||
      tile::getElementBytes(keys.getType()) > 4)
    return false;
  ArrayRef<int64_t> kept = tile::getShape(keys.getSources().front());
  int64_t room = countCandidates(kept.back());
  return kept.back() >= used && shape.back() >= kLeastSurplus * room &&
         llvm::product_of(shape.drop_back()) * room * room <=
             kMostComparisons &&
         llvm::all_of(sort.getSources(), [&](Value source) {
           auto merged = source.getDefiningOp<tile::ConcatOp>();
           return merged && merged.getAxis() == sort.getAxis() &&
                  merged.getSources().size() == 2 &&
                  tile::getShape(merged.getSources().front()) == kept;
         });
}

namespace {
/// Works on the last axis of tiles whose others are `rows`.
struct RowBuilder {
  SmallVector<int64_t> getShape(ArrayRef<int64_t> tail) const {
    return llvm::to_vector(llvm::concat<const int64_t>(rows, tail));
  }
  template <typename Combiner>
  Value reduceLast(Value tile);
  /// Gives each position of a row that row's one of `values`.
  Value spread(Value values, int64_t size) {
    return tile::BroadcastOp::create(
        b, tile::getTileType(getShape(size), getElementTypeOrSelf(values)),
        values, llvm::to_vector(llvm::seq(std::ssize(rows))));
  }
  Value makeScratch(int64_t size, Type element, bool zeroed);
  /// For each position of `index`, its row's element there.
  SmallVector<Value> locate(Value index);
  void scatter(Value scratch, Value index, Value values, Value mask = {});
  Value getPositions(int64_t size) {
    return b.coordinates(getShape(size), std::ssize(rows), b.getI32Type());
  }
  /// For each of `pairs`, how many of those in its row that exist are less.
  Value rank(Value pairs, Value exists);
  /// The first `size` of each row.
  Value load(Value scratch, int64_t size, Value mask = {});

  TileBuilder &b;
  ArrayRef<int64_t> rows;
  SmallVector<int64_t> noAxes = SmallVector<int64_t>(rows.size() + 1, -1),
                       steps = SmallVector<int64_t>(rows.size() + 1, 1);
};
} // namespace

static ValueRange getExtents(Value scratch) {
  return scratch.getDefiningOp<tile::ScratchOp>().getExtents();
}

template <typename Combiner>
Value RowBuilder::reduceLast(Value tile) {
  Type element = getElementTypeOrSelf(tile);
  ArrayRef<int64_t> rest = tile::getShape(tile).drop_back();
  auto reduce = tile::ReduceOp::create(b, tile::getTileType(rest, element),
                                       tile, b.zero(element), rest.size(),
                                       /*commutative=*/true);
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&reduce.getCombiner(), {}, {element, element},
                              {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(
      b, b.apply<Combiner>(body->getArgument(0), body->getArgument(1)));
  return reduce.getResult(0);
}

Value RowBuilder::makeScratch(int64_t size, Type element, bool zeroed) {
  return tile::ScratchOp::create(
      b,
      b.getType<tile::MemoryType>(rows.size() + 1, element, rows.size(),
                                  tile::getElementBytes(element),
                                  /*wholeRows=*/false, /*mappable=*/false),
      llvm::map_to_vector(getShape(size),
                          [&](int64_t extent) { return b.i64(extent); }),
      zeroed);
}

SmallVector<Value> RowBuilder::locate(Value index) {
  SmallVector<Value> offsets;
  for (int64_t axis : llvm::seq(std::ssize(rows)))
    offsets.push_back(
        b.coordinates(tile::getShape(index), axis, b.getI64Type()));
  offsets.push_back(b.resize(index, 64));
  return offsets;
}

void RowBuilder::scatter(Value scratch, Value index, Value values, Value mask) {
  tile::StoreOp::create(b, values, scratch, locate(index), getExtents(scratch),
                        noAxes, steps, ValueRange(), ArrayRef<int64_t>(), mask);
}

Value RowBuilder::load(Value scratch, int64_t size, Value mask) {
  return tile::LoadOp::create(
      b,
      tile::getTileType(
          getShape(size),
          cast<tile::MemoryType>(scratch.getType()).getElementType()),
      scratch, SmallVector<Value>(steps.size(), b.i64(0)), getExtents(scratch),
      llvm::to_vector(llvm::seq(std::ssize(steps))), steps, ValueRange(),
      ArrayRef<int64_t>(), mask, Value());
}

Value RowBuilder::rank(Value pairs, Value exists) {
  int64_t last = std::ssize(rows), size = tile::getShape(pairs).back();
  pairs = b.select(exists, pairs, -1);
  auto spreadAlong = [&](int64_t axis) -> Value {
    auto axes = llvm::to_vector(llvm::seq(last));
    axes.push_back(axis);
    return tile::BroadcastOp::create(
        b, tile::getTileType(getShape({size, size}), b.getI64Type()), pairs,
        axes);
  };
  return reduceLast<arith::AddIOp>(
      b.resize(b.ult(spreadAlong(last + 1), spreadAlong(last)), 32));
}

/// The first `used` of each result, by `sort` itself.
static SmallVector<Value> sortAll(RowBuilder &row, tile::SortOp sort,
                                  int64_t used) {
  IRMapping own;
  for (Value source : sort.getSources())
    row.b.clone(*source.getDefiningOp(), own);
  return llvm::map_to_vector(
      row.b.clone(*sort, own)->getResults(), [&](Value all) -> Value {
        return tile::SliceOp::create(
            row.b,
            tile::getTileType(row.getShape(used), getElementTypeOrSelf(all)),
            all, sort.getAxis(), /*start=*/0, /*step=*/1);
      });
}

void filterRunningSelection(tile::SortOp sort, int64_t used,
                            function_ref<Value(TileBuilder &, Value)> order) {
  if (!isRunningSelection(sort, used))
    return;
  TileBuilder b(sort);
  RowBuilder row{b, tile::getShape(sort.getResult(0)).drop_back()};
  SmallVector<Value> olds, news;
  for (Value source : sort.getSources()) {
    olds.push_back(source.getDefiningOp()->getOperand(0));
    news.push_back(source.getDefiningOp()->getOperand(1));
  }
  int64_t kept = tile::getShape(olds.front()).back(),
          added = tile::getShape(news.front()).back(),
          room = countCandidates(kept);
  // Positions go along too, to keep the sort stable.
  olds.push_back(row.getPositions(kept));
  news.push_back(b.add(row.getPositions(added), kept));
  auto found = llvm::map_to_vector(olds, [&](Value tile) {
    return row.makeScratch(room, getElementTypeOrSelf(tile), /*zeroed=*/false);
  });
  Value counters = row.makeScratch(1, b.getI32Type(), /*zeroed=*/true);

  for (auto [scratch, tile] : llvm::zip_equal(found, olds))
    row.scatter(scratch, olds.back(), tile);

  Value worst = row.reduceLast<arith::MaxUIOp>(order(b, olds.front())),
        isBetter = b.ult(order(b, news.front()), row.spread(worst, added));
  Type words = news.back().getType();
  Value slots =
      b.add(tile::AtomicOp::create(
                b, tile::AtomicKind::Add, tile::MemoryOrder::Relaxed,
                b.constant(words, 1), counters, row.locate(b.zero(words)),
                getExtents(counters), row.noAxes, row.steps, ValueRange(),
                ArrayRef<int64_t>(), isBetter, Value()),
            kept);
  for (auto [scratch, tile] : llvm::zip_equal(found, news))
    row.scatter(scratch, slots, tile, isBetter);
  Value counts =
            b.add(row.reduceLast<arith::MaxUIOp>(row.load(counters, 1)), kept),
        most =
            row.rows.empty() ? counts : row.reduceLast<arith::MaxUIOp>(counts);

  auto types = llvm::map_to_vector(sort.getSources(), [&](Value source) {
    return tile::getTileType(row.getShape(used), getElementTypeOrSelf(source));
  });
  auto branch =
      scf::IfOp::create(b, types, b.sgt(most, room), /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, sortAll(row, sort, used));

  b.setInsertionPointToStart(branch.elseBlock());
  Value exists = b.slt(row.getPositions(room), row.spread(counts, room));
  auto candidates = llvm::map_to_vector(
      found, [&](Value scratch) { return row.load(scratch, room, exists); });
  Value ranks =
      row.rank(b.bitOr(b.shl(b.resize(order(b, candidates.front()), 64), 32),
                       b.resize(candidates.back(), 64)),
               exists);
  found.pop_back();
  for (auto [scratch, tile] : llvm::zip(found, candidates))
    row.scatter(scratch, ranks, tile, exists);
  scf::YieldOp::create(b, llvm::map_to_vector(found, [&](Value scratch) {
                         return row.load(scratch, used);
                       }));
  for (auto [result, first] :
       llvm::zip_equal(sort.getResults(), branch.getResults()))
    result.replaceAllUsesWith(first);
  sort.erase();
}

} // namespace tilec
