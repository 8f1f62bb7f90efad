#include "compiler/analysis/Tiling.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Sums.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {

bool isShapeless(Operation *op) {
  auto broadcast = dyn_cast<tile::BroadcastOp>(op);
  return (isa<arith::ConstantOp, tile::IotaOp>(op) ||
          (broadcast && broadcast.getAxes().empty())) &&
         !tile::getShape(op->getResult(0)).empty();
}

namespace {
class Finder {
public:
  Finder(Value tile, int64_t axis)
      : grid(tile.getParentRegion()->getParentOfType<tile::GridOp>()),
        size(tile::getShape(tile)[axis]) {
    add(tile, axis);
  }
  std::optional<Tiling> find();

private:
  void add(Value tile, int64_t axis);
  void addAll(ValueRange tiles, int64_t axis) {
    for (Value tile : tiles)
      add(tile, axis);
  }
  /// Adds the axes of the tiles of `op` that go with `axis` of `tile`, which is
  /// one of them.
  void spread(Operation *op, Value tile, int64_t axis);
  void spreadThroughDot(tile::DotOp dot, Value tile, int64_t axis);
  bool followCounter(BlockArgument counter);
  bool followStart(Value start);
  bool isOwn(Value tile, int64_t axis) const {
    return tiling.axes.lookup(tile) == axis && tiling.axes.contains(tile);
  }
  bool isIndex(Operation *op) const;
  bool suits(tile::AccessOpInterface access) const;
  bool endsAtStop(tile::AccessOpInterface access, int64_t axis) const;
  bool isZeroPastStop(Value tile) const;
  Value addTerm(OpOperand &sum) const;
  bool hasOwnResults() const;
  bool onlyAddsTerms() const;

  tile::GridOp grid;
  int64_t size;
  Tiling tiling;
  bool isSound = true;
  SetVector<Operation *> ops;
  DenseSet<Operation *> contractions;
  /// Where a tile starts and where the last stops; that start moved by other
  /// scalars; and the lengths.
  Value first, stop;
  DenseSet<Value> starts, lengths;
};
} // namespace

void Finder::add(Value tile, int64_t axis) {
  if (tile::getShape(tile).empty())
    return;
  // A tile that had it twice would pair each position with its neighbours.
  isSound &= tiling.axes.try_emplace(tile, axis).first->second == axis &&
             tile::getShape(tile)[axis] == size;
}

void Finder::spreadThroughDot(tile::DotOp dot, Value tile, int64_t axis) {
  int64_t columns = dot.getType().getRank() - 1, rows = columns - 1;
  if ((tile == dot.getA() && axis == columns) ||
      (tile == dot.getB() && axis == rows)) {
    contractions.insert(dot);
    add(dot.getA(), columns);
    add(dot.getB(), rows);
    isSound &= tile != dot.getAcc() && dot.getA() != dot.getB();
    return;
  }
  addAll({dot.getAcc(), dot.getResult()}, axis);
  if (axis != columns)
    add(dot.getA(), axis);
  if (axis != rows)
    add(dot.getB(), axis);
}

std::optional<int64_t> findSameAxis(ArrayRef<int64_t> from, int64_t axis,
                                    ArrayRef<int64_t> to) {
  for (int64_t same : llvm::seq(std::ssize(to)))
    if (from[axis] > 1 && to[same] == from[axis] &&
        llvm::product_of(to.take_front(same)) ==
            llvm::product_of(from.take_front(axis)))
      return same;
  return std::nullopt;
}

void Finder::spread(Operation *op, Value tile, int64_t axis) {
  ops.insert(op);
  bool isResult = tile.getDefiningOp() == op;
  auto addEach = [&] {
    addAll(op->getOperands(), axis);
    addAll(op->getResults(), axis);
  };
  // Axis `i` of one tile is axis `places[i]` of the other.
  auto addMapped = [&](Value one, Value other, ArrayRef<int64_t> places) {
    const int64_t *place = llvm::find(places, axis);
    if (tile == one)
      add(other, places[axis]);
    else if (place != places.end() &&
             tile::getShape(one)[place - places.begin()] != 1)
      add(one, place - places.begin());
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::DotOp dot) { spreadThroughDot(dot, tile, axis); })
      .Case([&](tile::BroadcastOp broadcast) {
        addMapped(broadcast.getSource(), broadcast, broadcast.getAxes());
      })
      .Case([&](tile::PermuteOp permute) {
        addMapped(permute, permute.getSource(), permute.getOrder());
      })
      .Case([&](tile::ReshapeOp reshape) {
        Value other =
            isResult ? Value(reshape.getSource()) : reshape.getResult();
        std::optional<int64_t> same =
            findSameAxis(tile::getShape(tile), axis, tile::getShape(other));
        isSound &= same.has_value();
        if (same)
          add(other, *same);
      })
      .Case([&](tile::ReduceOp reduce) {
        int64_t along = reduce.getAxisAttr().getInt(),
                before = isResult && axis >= along ? axis + 1 : axis;
        addAll(reduce.getSources(), before);
        if (before == along)
          contractions.insert(reduce);
        else
          addAll(reduce.getResults(), before > along ? before - 1 : before);
      })
      .Case<tile::ScanOp, tile::SliceOp, tile::ConcatOp, tile::GatherOp>(
          [&](auto along) {
            isSound &= along.getAxisAttr().getInt() != axis;
            addEach();
          })
      .Default([&](Operation *) {
        isSound &= op->hasTrait<OpTrait::Elementwise>() || isShapeless(op) ||
                   isa<tile::MaskOp, tile::AccessOpInterface>(op);
        if (isSound)
          addEach();
      });
}

/// Whether `op` is one side of `span.index`: an iota, or a start.
bool Finder::isIndex(Operation *op) const {
  auto sum =
      op->hasOneUse() ? dyn_cast<arith::AddIOp>(*op->user_begin()) : nullptr;
  return sum && tiling.axes.contains(sum) &&
         llvm::any_of(
             sum->getOperands(),
             [](Value term) { return term.getDefiningOp<tile::IotaOp>(); }) &&
         llvm::any_of(sum->getOperands(), [&](Value term) {
           auto splat = term.getDefiningOp<tile::BroadcastOp>();
           return splat && starts.contains(splat.getSource());
         });
}

/// Fails if `start` is used for more than to place the tiles.
bool Finder::followStart(Value start) {
  if (!starts.insert(start).second)
    return false;
  return llvm::all_of(start.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::AddIOp>(user) ||
        (isa<arith::SubIOp>(user) && use.getOperandNumber() == 0))
      return followStart(user->getResult(0));
    if (auto length = dyn_cast<tile::LengthOp>(user)) {
      tiling.sized.push_back(length);
      lengths.insert(length);
      return start == first && length.getStart() == start &&
             isEqualConstantIntOrValue(length.getStop(), stop) &&
             std::cmp_equal(length.getCapacity(), size) &&
             llvm::all_of(length->getUsers(), [&](Operation *bounded) {
               return ops.contains(bounded) &&
                      isa<tile::MaskOp, tile::AccessOpInterface>(bounded);
             });
    }
    return ops.contains(user) &&
           (isa<tile::AccessOpInterface>(user) ||
            (isa<tile::BroadcastOp>(user) && isIndex(user)));
  });
}

bool Finder::followCounter(BlockArgument counter) {
  tiling.counter = counter;
  tiling.sized.clear();
  starts.clear();
  lengths.clear();
  if (auto loop = dyn_cast<scf::ForOp>(counter.getOwner()->getParentOp())) {
    first = counter;
    stop = loop.getUpperBound();
    return getConstantIntValue(loop.getStep()) == size &&
           counter.getType().isInteger(64) && followStart(first);
  }
  auto count = grid.getCounts()[counter.getArgNumber()]
                   .getDefiningOp<arith::CeilDivSIOp>();
  auto product = counter.hasOneUse()
                     ? dyn_cast<arith::MulIOp>(*counter.user_begin())
                     : nullptr;
  if (!count || !product || getConstantIntValue(count.getRhs()) != size ||
      getConstantIntValue(product.getRhs()) != size)
    return false;
  tiling.sized.push_back(product);
  first = product;
  stop = count.getLhs();
  return followStart(first);
}

/// Whether the tiling places and bounds this axis of `access`, and no other.
bool Finder::suits(tile::AccessOpInterface access) const {
  int64_t own = tiling.axes.lookup(access.getTile());
  for (auto [axis, offset, step, extent] :
       llvm::zip_equal(access.getAxes(), access.getOffsets(), access.getSteps(),
                       access.getExtents()))
    if (starts.contains(offset) != (axis == own) ||
        (axis == own && step != 1) || starts.contains(extent) ||
        lengths.contains(offset) || lengths.contains(extent))
      return false;
  return llvm::all_of(
      llvm::zip_equal(access.getLengthAxes(), access.getLengths()),
      [&](const auto &bound) {
        return lengths.contains(std::get<1>(bound)) ==
               (std::get<0>(bound) == own);
      });
}

/// Whether the positions past the stop are outside the tensor.
bool Finder::endsAtStop(tile::AccessOpInterface access, int64_t axis) const {
  std::optional<unsigned> dim = access.getDimAlong(axis);
  return dim && access.getOffsets()[*dim] == first &&
         isEqualConstantIntOrValue(access.getExtents()[*dim], stop);
}

bool Finder::isZeroPastStop(Value tile) const {
  if (!tile.getDefiningOp() || !tiling.axes.contains(tile))
    return false;
  int64_t axis = tiling.axes.lookup(tile);
  return TypeSwitch<Operation *, bool>(tile.getDefiningOp())
      .Case([&](tile::MaskOp mask) {
        return isZero(mask.getFill()) &&
               llvm::is_contained(mask.getLengthAxes(), axis);
      })
      .Case([&](tile::LoadOp load) {
        return !load.getOther() &&
               (llvm::is_contained(load.getLengthAxes(), axis)
                    ? load.getZeroPadded()
                    : endsAtStop(load, axis));
      })
      .Case<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp,
            tile::ConvertOp, arith::ExtSIOp, arith::ExtUIOp, arith::MulFOp,
            arith::MulIOp>([&](Operation *op) {
        return llvm::all_of(op->getOperands(), [&](Value operand) {
          return isZeroPastStop(operand);
        });
      })
      .Default(false);
}

/// Whether all that an item writes lies along the tiling, ends with it, and is
/// read only at the same positions.
bool Finder::hasOwnResults() const {
  return contractions.empty() && !anyWithin(grid, [&](Operation *op) {
           if (op->getNumRegions() > 0 || isa<tile::LoadOp>(op) ||
               isMemoryEffectFree(op))
             return false;
           auto write = dyn_cast<tile::AccessOpInterface>(op);
           if (!write || !ops.contains(op) || acquires(op) || releases(op) ||
               !op->use_empty())
             return true;
           int64_t axis = tiling.axes.lookup(write.getTile());
           std::optional<unsigned> dim = write.getDimAlong(axis);
           return !dim ||
                  (!write.getLength(axis) && !endsAtStop(write, axis)) ||
                  anyWithin(grid, [&](Operation *each) {
                    auto other = dyn_cast<tile::AccessOpInterface>(each);
                    return other &&
                           mayAlias(other.getMemory(), write.getMemory()) &&
                           !(haveOneIndexing(other, write) &&
                             other.getOffsets()[*dim] ==
                                 write.getOffsets()[*dim]);
                  });
         });
}

/// The sum with one more term along the tiling, to which the positions past the
/// stop add nothing. Null if `sum` is used otherwise.
Value Finder::addTerm(OpOperand &sum) const {
  Operation *user = sum.getOwner();
  if (auto dot = dyn_cast<tile::DotOp>(user))
    return contractions.contains(dot) && &sum == &dot.getAccMutable() &&
                   isZeroPastStop(dot.getA()) && isZeroPastStop(dot.getB())
               ? dot
               : Value();
  if (user->getNumOperands() != 2)
    return nullptr;
  Value term = user->getOperand(1 - sum.getOperandNumber());
  auto reduce = term.getDefiningOp<tile::ReduceOp>();
  if (!reduce || !contractions.contains(reduce) || !term.hasOneUse() ||
      !getCombiner(reduce) || getCombiner(reduce)->getName() != user->getName())
    return nullptr;
  Value terms = reduce.getSources().front(),
        identity = reduce.getIdentities().front();
  auto mask = terms.getDefiningOp<tile::MaskOp>();
  bool isPadded = mask && mask.getFill() == identity &&
                  llvm::is_contained(mask.getLengthAxes(), reduce.getAxis());
  return isPadded || (isZero(identity) && isZeroPastStop(terms))
             ? user->getResult(0)
             : Value();
}

/// Whether the loop does nothing but add such terms to its sums.
bool Finder::onlyAddsTerms() const {
  auto loop = cast<scf::ForOp>(tiling.counter.getOwner()->getParentOp());
  size_t found = 0;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    Value sum = carried;
    for (; sum && sum.hasOneUse() &&
           &*sum.use_begin() != loop.getTiedLoopYieldedValue(carried);
         ++found)
      sum = addTerm(*sum.use_begin());
    if (!sum || !sum.hasOneUse() || (sum != carried && !findCombiner(carried)))
      return false;
  }
  return found == contractions.size() &&
         llvm::all_of(*loop.getBody(), [&](Operation &op) {
           auto load = dyn_cast<tile::LoadOp>(op);
           return load ? !isWrittenIn(grid, load.getMemory())
                       : isMemoryEffectFree(&op);
         });
}

std::optional<Tiling> Finder::find() {
  for (size_t next = 0; isSound && next < tiling.axes.size(); ++next) {
    auto [tile, axis] = tiling.axes.begin()[next];
    if (Operation *op = tile.getDefiningOp(); op && !isControl(op))
      spread(op, tile, axis);
    for (OpOperand &use : tile.getUses())
      if (!isControl(use.getOwner()))
        spread(use.getOwner(), tile, axis);
    // What flows into one value of a loop or a branch goes with it.
    grid.walk([&](Operation *op) {
      if (!isControl(op))
        return;
      for (OpOperand &use : op->getOpOperands()) {
        if (tile::getShape(use.get()).empty())
          continue;
        SmallVector<Value, 2> kin = getCarriers(use);
        kin.push_back(use.get());
        if (llvm::is_contained(kin, tile))
          addAll(kin, axis);
      }
    });
  }
  if (!isSound || grid.getInnerGrid() || grid->getParentOfType<tile::GridOp>())
    return std::nullopt;
  auto isPlaced = [&](Operation *op) {
    if (auto mask = dyn_cast<tile::MaskOp>(op))
      return !lengths.contains(mask.getFill()) &&
             llvm::all_of(
                 llvm::zip_equal(mask.getLengthAxes(), mask.getLengths()),
                 [&](const auto &bound) {
                   return lengths.contains(std::get<1>(bound)) ==
                          isOwn(mask, std::get<0>(bound));
                 });
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    return access ? suits(access) : !isa<tile::IotaOp>(op) || isIndex(op);
  };
  SmallVector<BlockArgument> counters(grid.getBody()->getArguments());
  grid.walk([&](scf::ForOp loop) {
    counters.push_back(cast<BlockArgument>(loop.getInductionVar()));
  });
  for (BlockArgument counter : counters)
    if (followCounter(counter) && llvm::all_of(ops, isPlaced) &&
        (counter.getOwner() == grid.getBody()
             ? hasOwnResults()
             : !contractions.empty() && onlyAddsTerms()))
      return tiling;
  return std::nullopt;
}

std::optional<Tiling> findTiling(Value tile, int64_t axis) {
  return Finder(tile, axis).find();
}

} // namespace tilec
