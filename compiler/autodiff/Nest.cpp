#include "compiler/autodiff/Nest.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::autodiff {

Value Level::getStop() const {
  return getLoop() ? getLoop().getUpperBound()
                   : getOwner()->getOperand(counter.getArgNumber());
}

Value Level::buildOrdinal(Builder &b, const IRMapping &mapping) const {
  Value own = mapping.lookupOrDefault(Value(counter));
  scf::ForOp loop = getLoop();
  if (!loop)
    return own;
  return b.apply<arith::FloorDivSIOp>(
      b.sub(own, mapping.lookupOrDefault(loop.getLowerBound())),
      mapping.lookupOrDefault(loop.getStep()));
}

bool isCounter(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : nullptr;
  return isa_and_present<tile::GridOp>(owner) ||
         (isa_and_present<scf::ForOp>(owner) && argument.getArgNumber() == 0);
}

FailureOr<SmallVector<Level>> listLevels(Operation *op, Region *scope) {
  SmallVector<Level> levels;
  for (; op->getParentRegion() != scope; op = op->getParentOp()) {
    Operation *owner = op->getParentOp();
    if (isa<scf::WhileOp>(owner))
      return failure();
    if (isa<scf::ForOp>(owner))
      levels.push_back({op->getBlock()->getArgument(0)});
    else if (isa<tile::GridOp>(owner))
      for (BlockArgument index : llvm::reverse(op->getBlock()->getArguments()))
        levels.push_back({index});
  }
  std::ranges::reverse(levels);
  return levels;
}

tile::GridOp getLaunch(Operation *op) {
  tile::GridOp launch;
  for (; op; op = op->getParentOp())
    launch = isa<tile::GridOp>(op) ? cast<tile::GridOp>(op) : launch;
  return launch;
}

Value buildTrips(Builder &b, Value start, Value stop, Value step) {
  return b.smax(b.apply<arith::CeilDivSIOp>(b.sub(stop, start), step), 0);
}

namespace {

/// Interval arithmetic, whose ends are values of the host's.
class Bounds {
public:
  Bounds(Builder &b, tile::GridOp grid) : b(b), grid(grid) {}
  /// Null if there is none.
  Value get(Value value, bool isUpper);

private:
  Value getOfCounter(Level level, bool isUpper);
  Value getOfResult(Operation *op, bool isUpper);

  Builder &b;
  tile::GridOp grid;
  DenseMap<std::pair<Value, int>, Value> known;
};

} // namespace

Value Bounds::get(Value value, bool isUpper) {
  if (!grid.getRegion().isAncestor(value.getParentRegion()))
    return value;
  if (auto found = known.find({value, isUpper}); found != known.end())
    return found->second;
  Value bound;
  if (Operation *op = value.getDefiningOp())
    bound = getOfResult(op, isUpper);
  else if (isCounter(value))
    bound = getOfCounter({cast<BlockArgument>(value)}, isUpper);
  return known[{value, isUpper}] = bound;
}

Value Bounds::getOfCounter(Level level, bool isUpper) {
  if (!isUpper)
    return level.getLoop() ? get(level.getLoop().getLowerBound(), false)
                           : b.i64(0);
  Value stop = get(level.getStop(), true);
  return stop ? b.sub(stop, 1) : nullptr;
}

Value Bounds::getOfResult(Operation *op, bool isUpper) {
  auto getOperand = [&](unsigned index, bool isSame = true) {
    return get(op->getOperand(index), isUpper == isSame);
  };
  auto redo = [&](Value lhs, Value rhs) -> Value {
    if (!lhs || !rhs)
      return nullptr;
    Operation *clone = b.clone(*op);
    clone->setOperands({lhs, rhs});
    return clone->getResult(0);
  };
  auto unite = [&](Value one, Value other) -> Value {
    if (!one || !other)
      return nullptr;
    return isUpper ? b.smax(one, other) : b.smin(one, other);
  };
  auto tryCorners = [&] {
    Value bound = redo(getOperand(0), getOperand(1));
    for (auto [left, right] :
         {std::pair(true, false), {false, true}, {false, false}})
      bound = unite(bound, redo(getOperand(0, left), getOperand(1, right)));
    return bound;
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp) { return b.clone(*op)->getResult(0); })
      .Case([&](arith::AddIOp) { return redo(getOperand(0), getOperand(1)); })
      .Case([&](arith::SubIOp) {
        return redo(getOperand(0), getOperand(1, /*isSame=*/false));
      })
      .Case([&](arith::MulIOp) { return tryCorners(); })
      .Case<arith::CeilDivSIOp, arith::FloorDivSIOp>([&](auto division) {
        return getConstantIntValue(division.getRhs()) > 0
                   ? redo(getOperand(0), getOperand(1))
                   : Value();
      })
      .Case<arith::MinSIOp, arith::MaxSIOp>([&](auto) {
        Value lhs = getOperand(0), rhs = getOperand(1);
        if (isa<arith::MinSIOp>(op) == isUpper && (!lhs || !rhs))
          return lhs ? lhs : rhs;
        return redo(lhs, rhs);
      })
      .Case<arith::RemSIOp, arith::RemUIOp>([&](auto remainder) {
        int64_t most = getConstantIntValue(remainder.getRhs()).value_or(0) - 1;
        return most < 0 ? Value() : b.i64(isUpper ? most : -most);
      })
      .Case(
          [&](arith::SelectOp) { return unite(getOperand(1), getOperand(2)); })
      .Case([&](tile::LengthOp length) {
        return b.i64(isUpper ? length.getCapacityAttr().getInt() : 0);
      })
      .Default(Value());
}

Value buildUpperBound(Builder &b, Value value, tile::GridOp grid) {
  return Bounds(b, grid).get(value, /*isUpper=*/true);
}

Value Level::buildMostTrips(Builder &b, tile::GridOp grid) const {
  Bounds bounds(b, grid);
  scf::ForOp loop = getLoop();
  Value stop = bounds.get(getStop(), /*isUpper=*/true),
        start = bounds.get(counter, /*isUpper=*/false),
        step = loop ? bounds.get(loop.getStep(), /*isUpper=*/false) : nullptr;
  if (!start || !stop)
    return nullptr;
  return buildTrips(b, start, stop, step ? b.smax(step, 1) : b.i64(1));
}

SetVector<Value> listOperands(Operation *op) {
  SetVector<Value> operands(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), operands);
  return operands;
}

SetVector<Value> listSources(ValueRange values, Region *scope) {
  SetVector<Value> sources;
  auto add = [&](Value value) {
    if (value && scope->isAncestor(value.getParentRegion()))
      sources.insert(value);
  };
  llvm::for_each(values, add);
  for (size_t next = 0; next < sources.size();)
    if (Operation *op = sources[next++].getDefiningOp())
      llvm::for_each(listOperands(op), add);
  return sources;
}

LogicalResult hoistArithmetic(ValueRange values, Operation *start) {
  SetVector<Operation *> late;
  for (Value source : listSources(values, start->getParentRegion()))
    if (Operation *op = source.getDefiningOp();
        op && !op->isBeforeInBlock(start))
      late.insert(op);
  if (!llvm::all_of(late, [&](Operation *op) {
        return op != start && op->getNumRegions() == 0 && isPure(op);
      }))
    return failure();
  for (Operation *op : topologicalSort(late))
    op->moveBefore(start);
  return success();
}

tile::LengthOp findSpanEndingAt(Value value) {
  auto sum = value.getDefiningOp<arith::AddIOp>();
  auto length = sum ? sum.getRhs().getDefiningOp<tile::LengthOp>() : nullptr;
  return length && length.getStart() == sum.getLhs() ? length : nullptr;
}

} // namespace tilec::autodiff
