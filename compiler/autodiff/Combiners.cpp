#include "compiler/autodiff/Combiners.h"

#include "compiler/analysis/Sums.h"
#include "compiler/autodiff/Activity.h"
#include "compiler/autodiff/Partials.h"

using namespace mlir;

namespace tilec::autodiff {

namespace {

/// A combiner, applied to each position of some tiles.
class Combination {
public:
  Combination(Builder &b, Block &combiner, ValueRange earlier,
              ValueRange later);

  /// The cotangents of the earlier side, then of the later.
  std::pair<Cotangents, Cotangents> pullBack(const Cotangents &given) const;

  SmallVector<Value> results;

private:
  SmallVector<Value> apply(Block &block);
  Value get(Value scalar);

  Builder &b;
  ArrayRef<int64_t> shape;
  IRMapping mapping;
  SmallVector<Value> arguments;
  SmallVector<Operation *> ops;
};

} // namespace

Combination::Combination(Builder &b, Block &combiner, ValueRange earlier,
                         ValueRange later)
    : b(b), shape(tile::getShape(earlier.front())) {
  // A copy of each keeps apart the cotangents of one tile that stands twice.
  for (ValueRange side : {earlier, later})
    for (Value tile : side)
      arguments.push_back(tile::ReshapeOp::create(b, tile.getType(), tile));
  mapping.map(combiner.getArguments(), arguments);
  results = apply(combiner);
}

Value Combination::get(Value scalar) {
  Value tile = mapping.lookupOrNull(scalar);
  return tile ? tile : b.splat(scalar, shape);
}

SmallVector<Value> Combination::apply(Block &block) {
  auto getAll = [&](ValueRange scalars) {
    return llvm::map_to_vector(scalars, [&](Value each) { return get(each); });
  };
  for (Operation &op : block.without_terminator()) {
    auto types = llvm::map_to_vector(op.getResultTypes(), [&](Type element) {
      return tile::getTileType(shape, element);
    });
    if (isa<arith::ConstantOp>(op)) {
      mapping.map(op.getResult(0), b.splat(b.clone(op)->getResult(0), shape));
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      for (auto [result, one, other] :
           llvm::zip_equal(op.getResults(), apply(*branch.thenBlock()),
                           apply(*branch.elseBlock()))) {
        ops.push_back(
            arith::SelectOp::create(b, get(branch.getCondition()), one, other));
        mapping.map(result, ops.back()->getResult(0));
      }
    } else if (op.hasTrait<OpTrait::Elementwise>()) {
      ops.push_back(b.create(op.getLoc(), op.getName().getIdentifier(),
                             getAll(op.getOperands()), types, op.getAttrs()));
      mapping.map(op.getResults(), ops.back()->getResults());
    } else {
      for (auto [result, type] : llvm::zip_equal(op.getResults(), types))
        mapping.map(result,
                    ops.emplace_back(diff::MissingOp::create(
                                         b, op.getLoc(), type,
                                         "reverse mode takes only arithmetic "
                                         "and branches in a combiner"))
                        ->getResult(0));
    }
  }
  return getAll(block.getTerminator()->getOperands());
}

std::pair<Cotangents, Cotangents>
Combination::pullBack(const Cotangents &given) const {
  DenseMap<Value, Value> cotangents;
  auto add = [&](Value value, Value term) {
    cotangents[value] = b.fadd(cotangents.lookup(value), term);
  };
  for (auto [result, cotangent] : llvm::zip_equal(results, given))
    add(result, cotangent);
  for (Operation *op : llvm::reverse(ops)) {
    Value cotangent = cotangents.lookup(op->getResult(0));
    if (!cotangent || isa<math::FloorOp, math::CeilOp, math::RoundEvenOp>(op))
      continue;
    if (isa<diff::MissingOp>(op))
      for (auto [argument, own] :
           llvm::zip(arguments, llvm::concat<const Value>(given, given)))
        if (own)
          add(argument, b.convert(op->getResult(0), getElementTypeOrSelf(own)));
    for (OpOperand &operand : op->getOpOperands())
      if (Type type = operand.get().getType();
          getElementTypeOrSelf(type).isFloat() && isDerived(operand))
        add(operand.get(), b.convert(multiplyByPartial(b, operand, cotangent),
                                     getElementTypeOrSelf(getWideType(type))));
  }
  std::pair<Cotangents, Cotangents> sides;
  for (auto [index, argument] : llvm::enumerate(arguments))
    (index < given.size() ? sides.first : sides.second)
        .push_back(given[index % given.size()]
                       ? b.orZero(cotangents.lookup(argument), argument)
                       : nullptr);
  return sides;
}

/// Moves each position one up `axis`, or down. The one that is left empty gets
/// the scalar `fill`.
static Value shift(Builder &b, Value tile, int64_t axis, bool isUp,
                   Value fill) {
  auto shape = llvm::to_vector(tile::getShape(tile));
  int64_t size = std::exchange(shape[axis], 1);
  Value edge = b.splat(fill, shape);
  if (size == 1)
    return edge;
  Value rest = b.slice(tile, axis, isUp ? 0 : 1, size - 1);
  return b.concat({isUp ? edge : rest, isUp ? rest : edge}, axis);
}

static tile::ScanOp createScan(Builder &b, ValueRange sources, Value length,
                               int64_t axis, bool isReversed) {
  return tile::ScanOp::create(b, sources.getTypes(), sources, length, axis,
                              isReversed);
}

Winners findWinners(Builder &b, tile::ReduceOp reduce) {
  Value source = reduce.getSources().front();
  int64_t axis = reduce.getAxisAttr().getInt();
  Value wins =
      b.fcompare(arith::CmpFPredicate::UEQ, source,
                 b.spread(reduce.getResult(0), tile::getShape(source), axis));
  return {wins,
          b.sum(b.where(wins, b.real(getWideType(source.getType()), 1)), axis)};
}

static Value shareAmongWinners(Builder &b, tile::ReduceOp reduce, Value given) {
  auto [wins, count] = findWinners(b, reduce);
  return b.where(wins, b.spread(b.fdiv(given, count), tile::getShape(wins),
                                reduce.getAxisAttr().getInt()));
}

/// The result is `combine(combine(before, own), after)` at every position.
Cotangents reverseReduce(Builder &b, tile::ReduceOp reduce,
                         const Cotangents &given) {
  ArrayRef<int64_t> shape = tile::getShape(reduce.getSources().front());
  int64_t axis = reduce.getAxisAttr().getInt();
  if (Operation *combiner = getCombiner(reduce))
    return {isa<arith::AddFOp>(combiner)
                ? b.spread(given.front(), shape, axis)
                : shareAmongWinners(b, reduce, given.front())};

  auto combineOthers = [&](bool areAfter) {
    tile::ScanOp scan =
        createScan(b, reduce.getSources(), nullptr, axis, areAfter);
    IRMapping mapping;
    reduce.getCombiner().cloneInto(&scan.getCombiner(), mapping);
    // To a scan that runs downward, the earlier side is the higher one.
    Block &combiner = scan.getCombiner().front();
    for (size_t moved = 0; areAfter && moved < given.size(); ++moved) {
      BlockArgument first = combiner.getArgument(0);
      first.replaceAllUsesWith(
          combiner.addArgument(first.getType(), first.getLoc()));
      combiner.eraseArgument(0);
    }
    SmallVector<Value> others;
    for (auto [running, identity] :
         llvm::zip_equal(scan.getResults(), reduce.getIdentities()))
      others.push_back(shift(b, running, axis, !areAfter, identity));
    return others;
  };
  Combination inner(b, *reduce.getBody(), combineOthers(false),
                    reduce.getSources()),
      outer(b, *reduce.getBody(), inner.results, combineOthers(true));
  auto spread = llvm::map_to_vector(given, [&](Value cotangent) {
    return cotangent ? b.spread(cotangent, shape, axis) : nullptr;
  });
  return inner.pullBack(outer.pullBack(spread).first).second;
}

/// Solves `total[i] = given[i] + slopes[i] @ total[i - 1]` along `axis`, by a
/// scan of affine maps. `slopes` is a square matrix of tiles, by rows.
static ValueRange solveRecurrence(Builder &b, ValueRange given,
                                  ValueRange slopes, Value length, int64_t axis,
                                  bool isReversed) {
  size_t count = given.size(), width = count + slopes.size();
  SmallVector<Value> sources(given);
  llvm::append_range(sources, slopes);
  tile::ScanOp scan = createScan(b, sources, length, axis, isReversed);
  OpBuilder::InsertionGuard guard(b);
  Block *combiner = b.createBlock(&scan.getCombiner());
  for (Value source : llvm::concat<Value>(sources, sources))
    combiner->addArgument(getElementTypeOrSelf(source), b.getLoc());
  ValueRange earlier = combiner->getArguments().take_front(width),
             later = combiner->getArguments().take_back(width);
  // A row of the later matrix, times a column of the earlier side.
  auto multiply = [&](size_t row, size_t first, size_t stride, Value sum) {
    for (size_t k : llvm::seq(count)) {
      Value term = earlier[first + (k * stride)];
      sum = b.fadd(sum, slopes.empty()
                            ? term
                            : b.fmul(later[count + (row * count) + k], term));
    }
    return sum;
  };
  SmallVector<Value> combined;
  for (size_t row : llvm::seq(count))
    combined.push_back(multiply(row, 0, 1, later[row]));
  for (size_t entry : llvm::seq(slopes.size()))
    combined.push_back(
        multiply(entry / count, count + (entry % count), count, nullptr));
  tile::YieldOp::create(b, combined);
  return scan.getResults().take_front(count);
}

static bool isRunningSum(tile::ScanOp scan) {
  Block &combiner = *scan.getBody();
  auto sum = dyn_cast<arith::AddFOp>(combiner.front());
  return sum && scan.getNumResults() == 1 &&
         sum->getNextNode() == combiner.getTerminator() && sum->hasOneUse() &&
         llvm::equal(sum->getOperands(), combiner.getArguments());
}

/// Each result is `combine(the one before, own)`, so the cotangents follow a
/// linear recurrence, the other way.
Cotangents reverseScan(Builder &b, tile::ScanOp scan, const Cotangents &given) {
  int64_t axis = scan.getAxisAttr().getInt();
  bool isUp = !scan.getReverse();
  if (isRunningSum(scan))
    return solveRecurrence(b, given, {}, scan.getLength(), axis, isUp);

  auto move = [&](Value tile, bool isOnward) {
    return shift(b, tile, axis, isOnward == isUp,
                 b.zero(getElementTypeOrSelf(tile)));
  };
  // Neither holes nor what they give may reach a second derivative.
  auto pad = [&](Value tile) {
    return scan.getLength() ? b.mask(tile, {{axis, scan.getLength()}}) : tile;
  };
  ArrayRef<int64_t> shape = tile::getShape(scan.getResult(0));
  Value length = scan.getLength() ? scan.getLength() : b.i64(shape[axis]),
        isFirst = b.eq(b.coordinates(shape, axis, b.getI64Type()),
                       b.splat(isUp ? b.i64(0) : b.sub(length, 1), shape));
  SmallVector<Value> earlier, later;
  for (auto [source, result] :
       llvm::zip(scan.getSources(), scan.getResults())) {
    later.push_back(pad(source));
    earlier.push_back(b.select(isFirst, later.back(), move(pad(result), true)));
  }
  Combination step(b, *scan.getBody(), earlier, later);
  auto active = llvm::filter_to_vector(
      llvm::seq(given.size()), [&](size_t index) { return given[index]; });
  Type element = b.getF32Type();
  for (size_t index : active)
    element =
        getElementTypeOrSelf(given[index]).isF64() ? b.getF64Type() : element;
  size_t count = active.size();
  SmallVector<Value> terms, slopes(count * count);
  for (auto [column, result] : llvm::enumerate(active)) {
    terms.push_back(b.convert(given[result], element));
    Cotangents unit(given.size());
    for (size_t index : active)
      unit[index] = b.real(given[index].getType(), index == result);
    Cotangents partials = step.pullBack(unit).first;
    for (auto [row, source] : llvm::enumerate(active))
      slopes[(row * count) + column] =
          move(pad(b.convert(partials[source], element)), false);
  }
  Cotangents totals(given.size());
  for (auto [index, total] :
       llvm::zip_equal(active, solveRecurrence(b, terms, slopes,
                                               scan.getLength(), axis, isUp)))
    totals[index] = b.convert(total, getElementTypeOrSelf(given[index]));

  Cotangents sources = step.pullBack(totals).second;
  for (size_t index : active)
    sources[index] = b.where(isFirst, totals[index], sources[index]);
  return sources;
}

} // namespace tilec::autodiff
