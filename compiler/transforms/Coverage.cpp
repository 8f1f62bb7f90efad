#include "compiler/transforms/Coverage.h"
#include "compiler/analysis/Accesses.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilec {

/// These bound the time spent on one tensor.
constexpr int kMaxDepth = 32;
constexpr size_t kMaxBoxes = 256;

namespace {

/// `base + factor * counter + ...`, in which each counter runs up from 0, and
/// the host knows the rest.
struct Linear {
  Value base;
  llvm::SmallMapVector<Value, Value, 2> factors = {};
};

/// The `size` positions from `first`.
struct Interval {
  Value first, size;
};

struct Box {
  /// Otherwise the box is empty.
  Value runs;
  SmallVector<Interval> sides = {};
};

class Coverage {
public:
  explicit Coverage(TileBuilder &b) : b(b) {}
  Value build(Value memory);

private:
  Value isCoveredBy(ArrayRef<tile::StoreOp> stores);
  Value hoist(Value value, int depth = kMaxDepth);
  std::optional<Linear> linearize(Value value, int depth = kMaxDepth);
  Linear addScaled(Linear sum, const Linear &term, Value scale);
  bool enterLoops(tile::StoreOp store, Box &box);
  std::optional<Interval> sweep(const Linear &start, Value size, Box &box);
  std::optional<Interval> findSide(tile::StoreOp store, size_t dim, Box &box);
  std::optional<Box> findBox(tile::StoreOp store);
  Value isAtLeast(Value a, TileBuilder::Operand least) {
    return b.compare(arith::CmpIPredicate::sge, a, least);
  }

  TileBuilder &b;
  DominanceInfo dominance;
  DenseMap<Value, Value> hoisted;
  /// How often each loop round the store at hand runs, innermost first. Each
  /// leaves when a side has been swept along it.
  llvm::SmallMapVector<Value, Value, 4> counts;
};

} // namespace

/// `value` where the condition is built, or null if it is not known there.
Value Coverage::hoist(Value value, int depth) {
  if (auto found = hoisted.find(value); found != hoisted.end())
    return found->second;
  if (dominance.properlyDominates(value, &*b.getInsertionPoint()))
    return value;
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0 || op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
      !value.getType().isIntOrFloat())
    return nullptr;
  IRMapping operands;
  for (Value operand : op->getOperands()) {
    Value known = hoist(operand, depth - 1);
    if (!known)
      return hoisted[value] = nullptr;
    operands.map(operand, known);
  }
  b.clone(*op, operands);
  return hoisted[value] = operands.lookup(value);
}

Linear Coverage::addScaled(Linear sum, const Linear &term, Value scale) {
  sum.base = b.add(sum.base, b.mul(term.base, scale));
  for (auto [counter, factor] : term.factors) {
    Value &total = sum.factors.try_emplace(counter, b.i64(0)).first->second;
    total = b.add(b.mul(factor, scale), total);
    if (isZeroInteger(total))
      sum.factors.erase(counter);
  }
  return sum;
}

std::optional<Linear> Coverage::linearize(Value value, int depth) {
  if (Value known = hoist(value))
    return Linear{known};
  if (counts.contains(value)) {
    scf::ForOp loop = scf::getForInductionVarOwner(value);
    Linear counter{loop ? hoist(loop.getLowerBound()) : b.i64(0)};
    counter.factors[value] = loop ? hoist(loop.getStep()) : b.i64(1);
    return counter;
  }
  Operation *op = value.getDefiningOp();
  if (depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<Linear> left = linearize(op->getOperand(0), depth / 2),
                        right = linearize(op->getOperand(1), depth / 2);
  if (!left || !right)
    return std::nullopt;
  if (!isa<arith::MulIOp>(op))
    return addScaled(*left, *right, b.i64(isa<arith::AddIOp>(op) ? 1 : -1));
  if (left->factors.empty())
    std::swap(left, right);
  if (!right->factors.empty())
    return std::nullopt;
  return addScaled({b.i64(0)}, *left, right->base);
}

/// Whether the other side of the branch round `store` stores the same place.
static bool hasTwin(tile::StoreOp store) {
  auto branch = dyn_cast<scf::IfOp>(store->getParentOp());
  Block *other = !branch                                   ? nullptr
                 : store->getBlock() == branch.thenBlock() ? branch.elseBlock()
                                                           : branch.thenBlock();
  return other &&
         llvm::any_of(other->getOps<tile::StoreOp>(), [&](tile::StoreOp twin) {
           return !twin.getMask() && haveSamePlace(twin, store) &&
                  llvm::equal(twin.getLengths(), store.getLengths()) &&
                  twin.getLengthAxes() == store.getLengthAxes();
         });
}

/// Fails unless the host knows how often `store` runs.
bool Coverage::enterLoops(tile::StoreOp store, Box &box) {
  counts.clear();
  Operation *start = hasTwin(store) ? store->getParentOp() : store;
  for (Block *block = start->getBlock(); block != b.getInsertionBlock();
       block = block->getParentOp()->getBlock()) {
    Operation *owner = block->getParentOp();
    if (!isa<tile::GridOp, scf::ForOp, scf::IfOp>(owner))
      return false;
    auto loop = dyn_cast<scf::ForOp>(owner);
    auto operands = llvm::map_to_vector(
        owner->getOperands().drop_back(loop ? loop.getNumRegionIterArgs() : 0),
        [&](Value operand) { return hoist(operand); });
    if (llvm::is_contained(operands, Value()))
      return false;
    if (loop)
      counts[loop.getInductionVar()] = b.apply<arith::CeilDivSIOp>(
          b.sub(operands[1], operands[0]), operands[2]);
    else if (auto branch = dyn_cast<scf::IfOp>(owner))
      box.runs = b.bitAnd(box.runs,
                          b.bitXor(operands[0], block != branch.thenBlock()));
    else
      for (BlockArgument index : llvm::reverse(block->getArguments()))
        counts[index] = operands[index.getArgNumber()];
  }
  return true;
}

/// What `size` positions from `start` cover as its counters run, which must
/// leave no gaps.
std::optional<Interval> Coverage::sweep(const Linear &start, Value size,
                                        Box &box) {
  auto terms = llvm::to_vector(start.factors);
  // Short steps first, and of unknown ones the inner loop's.
  auto getKey = [&](std::pair<Value, Value> term) {
    int64_t step = getConstantIntValue(term.second).value_or(INT64_MAX);
    return std::pair(llvm::AbsoluteValue(step),
                     counts.find(term.first) - counts.begin());
  };
  llvm::sort(terms, [&](auto x, auto y) { return getKey(x) < getKey(y); });
  Interval swept{start.base, size};
  for (auto [counter, factor] : terms) {
    // One counter in two places would sweep a diagonal.
    Value count = counts.lookup(counter);
    if (!counts.erase(counter))
      return std::nullopt;
    std::optional<int64_t> step = getConstantIntValue(factor);
    if (step > 0 && step == getConstantIntValue(swept.size)) {
      auto tiles = count.getDefiningOp<arith::CeilDivSIOp>();
      swept.size = tiles && getConstantIntValue(tiles.getRhs()) == step
                       ? tiles.getLhs()
                       : b.mul(count, factor);
      continue;
    }
    Value stride = b.smax(factor, b.sub(b.i64(0), factor)),
          steps = b.sub(count, 1);
    box.runs = b.bitAnd(
        box.runs, b.bitAnd(isAtLeast(steps, 0), isAtLeast(swept.size, stride)));
    swept = {b.add(swept.first, b.mul(b.smin(factor, 0), steps)),
             b.add(swept.size, b.mul(stride, steps))};
  }
  return swept;
}

std::optional<Interval> Coverage::findSide(tile::StoreOp store, size_t dim,
                                           Box &box) {
  std::optional<Linear> offset = linearize(store.getOffsets()[dim]);
  int64_t axis = store.getAxes()[dim];
  if (!offset || (axis >= 0 && store.getSteps()[dim] != 1))
    return std::nullopt;
  if (axis < 0)
    return sweep(*offset, b.i64(1), box);
  Value size = b.i64(tile::getShape(store.getTile())[axis]);
  Value length = tile::AccessOpInterface(store).getLength(axis);
  if (!length || hoist(length))
    return sweep(*offset, length ? b.smin(hoist(length), size) : size, box);

  // The span sweeps up to its stop, and is then scaled and moved as a whole.
  int64_t scale = 1;
  if (auto product = length.getDefiningOp<arith::MulIOp>();
      product && getConstantIntValue(product.getRhs()) > 0) {
    scale = *getConstantIntValue(product.getRhs());
    length = product.getLhs();
  }
  auto span = length.getDefiningOp<tile::LengthOp>();
  std::optional<Linear> start =
      span ? linearize(span.getStart()) : std::nullopt;
  Value stop = start ? hoist(span.getStop()) : nullptr;
  std::optional<Interval> spanned =
      stop ? sweep(*start,
                   b.smin(b.udiv(size, scale), span.getCapacityAttr().getInt()),
                   box)
           : std::nullopt;
  if (!spanned)
    return std::nullopt;
  Linear shift = addScaled(*offset, *start, b.i64(-scale));
  shift.base = b.add(shift.base, b.mul(spanned->first, scale));
  return sweep(shift,
               b.mul(b.smin(spanned->size, b.sub(stop, spanned->first)), scale),
               box);
}

std::optional<Box> Coverage::findBox(tile::StoreOp store) {
  Box box{b.boolean(true)};
  if (store.getMask() || !enterLoops(store, box) ||
      !llvm::all_of(store.getLengthAxes(), [&](int64_t axis) {
        return llvm::is_contained(store.getAxes(), axis);
      }))
    return std::nullopt;
  for (size_t dim : llvm::seq(store.getAxes().size())) {
    std::optional<Interval> side = findSide(store, dim, box);
    Value extent = hoist(store.getExtents()[dim]);
    if (!side || !extent)
      return std::nullopt;
    box.sides.push_back(*side);
  }
  for (Value count : llvm::make_second_range(counts))
    box.runs = b.bitAnd(box.runs, isAtLeast(count, 1));
  return box;
}

/// Whether `view` has all the elements of `memory`.
static bool isAllOf(Value view, Value memory) {
  auto taken = view.getDefiningOp<tile::ViewOp>();
  return view == memory ||
         (taken && taken.getWhole() && isAllOf(taken.getSource(), memory));
}

Value Coverage::build(Value memory) {
  // Each op of the block ends before the next starts.
  Block *scope = b.getInsertionBlock();
  auto getPlace = [&](Operation *user) {
    return scope->findAncestorOpInBlock(*user);
  };
  Operation *firstRead = nullptr;
  for (Value view : tile::listViews(memory))
    for (Operation *user : view.getUsers())
      if (!isa<tile::StoreOp, tile::AddressOp, tile::ViewOp>(user) &&
          (!firstRead || getPlace(user)->isBeforeInBlock(firstRead)))
        firstRead = getPlace(user);
  // Each view has its own indices, so its stores must cover it by themselves.
  llvm::MapVector<Value, SmallVector<tile::StoreOp>> stores;
  size_t count = 0;
  scope->walk([&](tile::StoreOp store) {
    if (isAllOf(store.getMemory(), memory) &&
        (!firstRead || getPlace(store)->isBeforeInBlock(firstRead)) &&
        ++count <= kMaxBoxes)
      stores[store.getMemory()].push_back(store);
  });
  Value isCovered = b.boolean(false);
  for (const auto &[view, each] : stores)
    isCovered = b.bitOr(isCoveredBy(each), isCovered);
  return isCovered;
}

Value Coverage::isCoveredBy(ArrayRef<tile::StoreOp> stores) {
  SmallVector<Box> boxes;
  SmallVector<Value> extents;
  for (tile::StoreOp store : stores) {
    if (std::optional<Box> box = findBox(store)) {
      boxes.push_back(std::move(*box));
      extents = llvm::map_to_vector(store.getExtents(),
                                    [&](Value each) { return hoist(each); });
    }
  }
  auto getEnd = [&](Interval side) { return b.add(side.first, side.size); };
  Value isCovered = b.boolean(false);
  for (const Box &box : boxes)
    if (box.sides.empty())
      isCovered = b.bitOr(isCovered, box.runs);
  for (auto [along, extent] : llvm::enumerate(extents)) {
    Value reach = b.i64(0);
    for (const Box &box : boxes) {
      Value joins =
          b.bitAnd(box.runs, isAtLeast(reach, box.sides[along].first));
      for (auto [dim, side] : llvm::enumerate(box.sides))
        if (dim != along)
          joins =
              b.bitAnd(joins, b.bitAnd(isAtLeast(b.i64(0), side.first),
                                       isAtLeast(getEnd(side), extents[dim])));
      Value end = getEnd(box.sides[along]);
      // A reach below 0 only knows less.
      reach = b.select(joins, isZeroInteger(reach) ? end : b.smax(reach, end),
                       reach);
    }
    isCovered = b.bitOr(isCovered, isAtLeast(reach, extent));
  }
  return isCovered;
}

Value buildIsStoredFirst(TileBuilder &b, Value memory) {
  return Coverage(b).build(memory);
}

} // namespace tilec
