// A sort orders pairs of a key and its first position, which makes it stable,
// and then gathers its sources by those positions. If only the first few are
// used, it selects them, and leaves the rest in no order.

#include "compiler/transforms/Passes.h"
#include "compiler/transforms/RunningSelection.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_EXPANDSORTS
#include "compiler/transforms/Passes.h.inc"

/// Integers whose unsigned order is the order that `sort` wants.
static Value getOrderedBits(TileBuilder &b, tile::SortOp sort, Value key) {
  ArrayRef<int64_t> shape = tile::getShape(key);
  Type element = getElementTypeOrSelf(key);
  unsigned bits = element.getIntOrFloatBitWidth();
  if (element.isFloat()) {
    if (bits < 32)
      key = tile::ConvertOp::create(b, tile::getTileType(shape, b.getF32Type()),
                                    key);
    bits = std::max(bits, 32U);
    Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, key, key);
    // Adding +0 turns -0 into +0.
    key = arith::AddFOp::create(b, key, b.zero(key.getType()));
    key = arith::BitcastOp::create(
        b, tile::getTileType(shape, b.getIntegerType(bits)), key);
    Value ones = b.constant(key.getType(), -1);
    key = b.bitXor(key, b.select(b.slt(key, 0), ones, llvm::minIntN(bits)));
    key = b.select(isNan, ones, key);
  } else if (!sort.getIsUnsigned() && bits > 1) {
    key = b.bitXor(key, llvm::minIntN(bits));
  }
  return sort.getDescending() ? b.bitXor(key, -1) : key;
}

/// Below this many times as many as are wanted, selecting saves nothing.
constexpr int64_t kLeastSurplus = 4;
/// The most elements for which one stands in a round of selection.
constexpr int64_t kLargestGroup = 8;

/// Tiles of integers, the most significant first, which compare without sign.
/// The last holds the first position in its low 32 bits, so no two are equal.
using Pairs = SmallVector<Value, 2>;

namespace {
/// Works along one axis, whose size is a power of two.
struct Sorter {
  /// The `count` least, in order.
  Pairs select(const Pairs &pairs, int64_t count);
  Value gather(Value source, Value index);
  Value getPositions(const Pairs &pairs) { return b.resize(pairs.back(), 32); }
  SmallVector<int64_t> resize(Value tile, int64_t size) const;
  Value takeFront(Value tile, int64_t size);

  Pairs sort(const Pairs &pairs);
  Pairs exchange(const Pairs &pairs, Value position, int64_t gap);
  Pairs findMinima(const Pairs &pairs, int64_t groups);
  Value isLess(ValueRange first, ValueRange second);
  Pairs choose(Value condition, ValueRange first, ValueRange second);
  Value reshape(Value tile, ArrayRef<int64_t> shape) {
    return tile::ReshapeOp::create(
        b, tile::getTileType(shape, getElementTypeOrSelf(tile)), tile);
  }

  TileBuilder &b;
  int64_t axis;
};
} // namespace

SmallVector<int64_t> Sorter::resize(Value tile, int64_t size) const {
  SmallVector<int64_t> shape(tile::getShape(tile));
  shape[axis] = size;
  return shape;
}

Value Sorter::gather(Value source, Value index) {
  return tile::GatherOp::create(
      b, tile::getTileType(tile::getShape(index), getElementTypeOrSelf(source)),
      source, b.resize(index, 64), axis);
}

Value Sorter::takeFront(Value tile, int64_t size) {
  if (tile::getShape(tile)[axis] == size)
    return tile;
  return tile::SliceOp::create(
      b, tile::getTileType(resize(tile, size), getElementTypeOrSelf(tile)),
      tile, axis,
      /*start=*/0, /*step=*/1);
}

Value Sorter::isLess(ValueRange first, ValueRange second) {
  Value less = b.ult(first.back(), second.back());
  return first.size() == 1 ? less
                           : b.select(b.eq(first[0], second[0]), less,
                                      b.ult(first[0], second[0]));
}

Pairs Sorter::choose(Value condition, ValueRange first, ValueRange second) {
  Pairs chosen;
  for (auto [one, other] : llvm::zip_equal(first, second))
    chosen.push_back(b.select(condition, one, other));
  return chosen;
}

/// Of each two that are `gap` apart, the lesser goes down.
Pairs Sorter::exchange(const Pairs &pairs, Value position, int64_t gap) {
  Value partner = b.bitXor(position, gap);
  Pairs others = llvm::map_to_vector<2>(
      pairs, [&](Value tile) { return gather(tile, partner); });
  Value isUpper = b.ne(b.bitAnd(position, gap), 0);
  return choose(b.bitXor(isLess(others, pairs), isUpper), others, pairs);
}

/// A bitonic network. Its merges are a loop, so that the code has each gap only
/// once. The runs that are to fall have their bits inverted meanwhile.
Pairs Sorter::sort(const Pairs &pairs) {
  ArrayRef<int64_t> shape = tile::getShape(pairs.front());
  int64_t bits = llvm::Log2_64(shape[axis]);
  Value position = b.coordinates(shape, axis, b.getI32Type());
  auto merges = scf::ForOp::create(b, b.i32(0), b.i32(bits), b.i32(1), pairs);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(merges.getBody());
  Value merge = merges.getInductionVar();
  Value turns = b.bitXor(b.shr(position, 1), b.bitAnd(position, -2));
  turns = b.bitAnd(b.shr(turns, b.splat(merge, shape)), 1);
  Pairs merged =
      llvm::map_to_vector<2>(merges.getRegionIterArgs(), [&](Value tile) {
        Value bit =
            b.resize(turns, getElementTypeOrSelf(tile).getIntOrFloatBitWidth());
        return b.bitXor(tile, b.sub(b.zero(tile.getType()), bit));
      });
  for (int64_t bit : llvm::reverse(llvm::seq(bits))) {
    auto step =
        scf::IfOp::create(b, ValueRange(pairs).getTypes(),
                          b.sgt(merge, bit - 1), /*withElseRegion=*/true);
    b.setInsertionPointToStart(step.thenBlock());
    scf::YieldOp::create(b, exchange(merged, position, int64_t{1} << bit));
    b.setInsertionPointToStart(step.elseBlock());
    scf::YieldOp::create(b, merged);
    b.setInsertionPointAfter(step);
    merged = step.getResults();
  }
  scf::YieldOp::create(b, merged);
  return merges.getResults();
}

/// Position `i` belongs to group `i % groups`.
Pairs Sorter::findMinima(const Pairs &pairs, int64_t groups) {
  SmallVector<int64_t> result = resize(pairs.front(), groups), stacked = result;
  stacked.insert(stacked.begin() + axis,
                 tile::getShape(pairs.front())[axis] / groups);
  SmallVector<Value> sources, identities;
  SmallVector<Type> types;
  for (Value tile : pairs) {
    sources.push_back(reshape(tile, stacked));
    identities.push_back(b.constant(getElementTypeOrSelf(tile), -1));
    types.push_back(tile::getTileType(result, getElementTypeOrSelf(tile)));
  }
  auto minima = tile::ReduceOp::create(b, types, sources, identities, axis,
                                       /*commutative=*/true);
  OpBuilder::InsertionGuard guard(b);
  Block *combiner = b.createBlock(&minima.getCombiner());
  for (Value identity : llvm::concat<Value>(identities, identities))
    combiner->addArgument(identity.getType(), b.getLoc());
  ValueRange first = combiner->getArguments().take_front(pairs.size()),
             second = combiner->getArguments().take_back(pairs.size());
  tile::YieldOp::create(b, choose(isLess(first, second), first, second));
  return minima.getResults();
}

/// The least `count` lie in the `count` groups with the least minima.
Pairs Sorter::select(const Pairs &pairs, int64_t count) {
  int64_t size = tile::getShape(pairs.front())[axis];
  Pairs candidates = pairs;
  if (size > kLeastSurplus * count) {
    int64_t members = std::min(int64_t{1} << (llvm::Log2_64(size / count) / 2),
                               kLargestGroup),
            groups = size / members;
    Value chosen = b.bitAnd(
        getPositions(select(findMinima(pairs, groups), count)), groups - 1);
    SmallVector<int64_t> shape = resize(chosen, members * count);
    Value place = b.coordinates(shape, axis, b.getI32Type());
    Value index = b.add(gather(chosen, b.urem(place, count)),
                        b.mul(b.udiv(place, count), groups));
    for (Value &tile : candidates)
      tile = gather(tile, index);
  }
  return llvm::map_to_vector<2>(
      sort(candidates), [&](Value tile) { return takeFront(tile, count); });
}

/// How many positions from the start of its axis the users of `sort` read.
static int64_t countUsed(tile::SortOp sort) {
  int64_t used = 1;
  for (Operation *user : sort->getUsers()) {
    auto slice = dyn_cast<tile::SliceOp>(user);
    if (!slice || slice.getAxis() != sort.getAxis())
      return tile::getShape(sort.getResult(0))[sort.getAxis()];
    int64_t first = slice.getStartAttr().getInt(),
            last = first + (slice.getStepAttr().getInt() *
                            (slice.getType().getDimSize(slice.getAxis()) - 1));
    used = std::max({used, first + 1, last + 1});
  }
  return used;
}

static void expandSort(tile::SortOp sort) {
  TileBuilder b(sort);
  Sorter sorter{b, sort.getAxisAttr().getInt()};
  Value key = getOrderedBits(b, sort, sort.getSources().front());
  int64_t size = tile::getShape(key)[sorter.axis], used = countUsed(sort);
  SmallVector<int64_t> shape = sorter.resize(key, llvm::PowerOf2Ceil(size));
  Value position = b.coordinates(shape, sorter.axis, b.getI32Type());
  if (shape[sorter.axis] != size)
    key = sorter.gather(key, position);
  // What does not exist comes last.
  Value length =
      sort.getLength() ? b.resize(sort.getLength(), 32) : b.i32(size);
  if (sort.getLength() || shape[sorter.axis] != size)
    key = b.select(b.slt(position, b.splat(length, shape)), key, -1);
  Pairs pairs{key, position};
  if (!getElementTypeOrSelf(key).isInteger(64))
    pairs = {b.bitOr(b.shl(b.resize(key, 64), 32), b.resize(position, 64))};

  auto count = static_cast<int64_t>(llvm::PowerOf2Ceil(used));
  Value origins =
      sorter.takeFront(sorter.getPositions(sorter.select(pairs, count)), used);
  for (auto [source, result] :
       llvm::zip_equal(sort.getSources(), sort.getResults()))
    result.replaceAllUsesWith(sorter.gather(source, origins));
  sort.erase();
}

namespace {
struct ExpandSorts : impl::ExpandSortsBase<ExpandSorts> {
  void runOnOperation() override {
    getOperation()->walk([](tile::SortOp sort) {
      filterRunningSelection(sort, countUsed(sort),
                             [sort](TileBuilder &b, Value key) {
                               return getOrderedBits(b, sort, key);
                             });
    });
    getOperation()->walk(expandSort);
  }
};
} // namespace

} // namespace tilec
