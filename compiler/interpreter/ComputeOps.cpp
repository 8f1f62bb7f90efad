#include "compiler/interpreter/Translator.h"
#include "compiler/interpreter/native/Dot.h"
#include "compiler/interpreter/native/Elementwise.h"
#include "compiler/interpreter/native/Rearrange.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;
using namespace tilec::tile;

namespace tilec::interpreter {

static LogicalResult translate(Translator &t, arith::ConstantOp op) {
  Attribute value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (!isa<IntegerAttr, FloatAttr>(value))
    return emitError(op.getLoc(), "a constant tile must be a splat");
  APInt bits = isa<IntegerAttr>(value)
                   ? cast<IntegerAttr>(value).getValue()
                   : cast<FloatAttr>(value).getValue().bitcastToAPInt();
  t.emit([result = t.get(op.getResult()), word = bits.getZExtValue()] {
    fill(result.data(), result.size(), word);
  });
  return success();
}

/// The name under which `findElementwise` knows the function of `result`.
static std::string getFunctionName(OpResult result) {
  Operation *op = result.getOwner();
  std::string name = op->getName().stripDialect().str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return name + " " + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return name + " " + stringifyEnum(compare.getPredicate()).str();
  if (auto convert = dyn_cast<ConvertOp>(op)) {
    if (!getNumberType(convert.getSource()).isFloat())
      return convert.getIsUnsigned() ? "uitofp" : "sitofp";
    if (!getNumberType(result).isFloat())
      return convert.getIsUnsigned() ? "fptoui" : "fptosi";
    return "truncf";
  }
  return result.getResultNumber() == 0 ? name : name + " high";
}

static Translation translateElementwise(Translator &t, Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>())
    return std::nullopt;
  for (OpResult result : op->getResults()) {
    Elementwise function = findElementwise(getFunctionName(result));
    if (!function)
      return std::nullopt;
    ElementwiseCall call{.from = getNumberType(op->getOperand(0)),
                         .to = getNumberType(result),
                         .result = t.getWords(result),
                         .count = t.get(result).size()};
    for (auto [words, operand] : llvm::zip(call.operands, op->getOperands()))
      words = t.getRepeated(operand, call.count);
    t.emit([=] { function(call); });
  }
  return success();
}

template <typename Op>
  requires llvm::is_one_of<Op, PtxOp, ScaledOp>::value
static LogicalResult translate(Translator &t, Op op) {
  if (!op.getMeaning())
    return emitError(op.getLoc(), "this has no meaning to interpret");
  Slot result = t.get(op.getResult());
  t.emit([result, meaning = t.getRepeated(op.getMeaning(), result.size())] {
    std::copy_n(meaning, result.size(), result.begin());
  });
  return success();
}

static LogicalResult translate(Translator &t, DotOp op) {
  ArrayRef<int64_t> shape = getShape(op.getResult());
  AxisView rows(shape, shape.size() - 2);
  Dot dot{.batch = rows.outer,
          .m = rows.size,
          .n = rows.inner,
          .k = static_cast<size_t>(getShape(op.getA()).back()),
          .aType = getNumberType(op.getA()),
          .bType = getNumberType(op.getB()),
          .sumType = getNumberType(op.getAcc()),
          .isUnsigned = op.getIsUnsigned()};
  t.emit([dot, a = t.getWords(op.getA()), b = t.getWords(op.getB()),
          acc = t.getWords(op.getAcc()),
          result = t.getWords(op.getResult())] { dot.run(a, b, acc, result); });
  return success();
}

namespace {

/// Runs the block of a reduction or scan in place on some tiles.
class Combiner {
public:
  /// `parallelism` is how many combinations will usually be independent.
  static FailureOr<Combiner> create(Translator &t, Block &block,
                                    ArrayRef<Slot> tiles, size_t parallelism) {
    auto isLanewise = [](Operation &op) {
      return (op.hasTrait<OpTrait::Elementwise>() ||
              isa<arith::ConstantOp>(op)) &&
             getShape(op.getResult(0)).empty();
    };
    size_t lanes = llvm::all_of(block.without_terminator(), isLanewise)
                       ? std::clamp<size_t>(parallelism, 1, kMaxLanes)
                       : 1;
    llvm::SaveAndRestore inCombiner(t.lanes, lanes);
    Combiner combiner;
    combiner.tiles.assign(tiles);
    combiner.arguments = t.defineArguments(block);
    for (size_t i = 0; i < tiles.size(); ++i)
      combiner.yielded.push_back(t.borrow(lanes));
    FailureOr<Routine> body = t.translate(block, combiner.yielded);
    if (failed(body))
      return failure();
    combiner.body = std::move(*body);
    return combiner;
  }

  /// Asks for the elements at `earlier` and `later` to be combined into
  /// `target`. That may wait for `flush`, so it must not feed another before.
  LogicalResult add(size_t earlier, size_t later, size_t target) {
    for (auto [i, tile] : llvm::enumerate(tiles)) {
      arguments[i][targets.size()] = tile[earlier];
      arguments[tiles.size() + i][targets.size()] = tile[later];
    }
    targets.push_back(target);
    return targets.size() == yielded.front().size() ? flush() : success();
  }

  LogicalResult flush() {
    if (!targets.empty() && failed(body.run()))
      return failure();
    for (auto [tile, values] : llvm::zip(tiles, yielded))
      for (auto [target, value] : llvm::zip(targets, values))
        tile[target] = value;
    targets.clear();
    return success();
  }

private:
  static constexpr size_t kMaxLanes = 64;

  Routine body;
  SmallVector<Slot> tiles, arguments, yielded;
  SmallVector<size_t> targets;
};

} // namespace

/// Combines neighbours in a balanced tree, which keeps a float sum's error low,
/// and leaves the totals at position 0.
static LogicalResult reduceInPlace(Combiner &combiner, AxisView view) {
  for (size_t gap = 1; gap < view.size; gap *= 2) {
    for (size_t before = 0; before < view.outer; ++before)
      for (size_t i = 0; i + gap < view.size; i += 2 * gap)
        for (size_t after = 0; after < view.inner; ++after)
          if (size_t at = view.getIndex(before, i, after);
              failed(combiner.add(at, at + (gap * view.inner), at)))
            return failure();
    if (failed(combiner.flush()))
      return failure();
  }
  return success();
}

static LogicalResult translate(Translator &t, ReduceOp op) {
  AxisView view(getShape(op.getSources().front()), op.getAxis());
  SmallVector<Slot> sources = t.get(op.getSources()), copies;
  for (Slot source : sources)
    copies.push_back(t.borrow(source.size()));
  auto combiner =
      Combiner::create(t, *op.getBody(), copies, view.getCount() / 8);
  if (failed(combiner))
    return failure();
  t.emit([=, combiner = std::move(*combiner)]() mutable {
    copySlots(sources, copies);
    return reduceInPlace(combiner, view);
  });
  for (auto [copy, result] : llvm::zip(copies, t.get(op.getResults())))
    t.emit([=] {
      for (size_t before = 0; before < view.outer; ++before)
        std::copy_n(&copy[view.getIndex(before, 0, 0)], view.inner,
                    &result[before * view.inner]);
    });
  return success();
}

/// How many positions take part, given an op's optional length.
static size_t countPositions(AxisView view, const Word *length) {
  return length ? std::clamp<int64_t>(*length, 0, view.size) : view.size;
}

static void poisonPastLength(Translator &t, ValueRange results, AxisView view,
                             const Word *length) {
  for (Value result : results)
    t.emit([=, tile = t.getWords(result),
            poison = getNumberType(result).getPoison()] {
      view.fillPast(countPositions(view, length), poison, tile);
    });
}

static LogicalResult scanInPlace(Combiner &combiner, AxisView view,
                                 size_t count, bool reverse) {
  for (size_t i = 1; i < count; ++i) {
    size_t later = reverse ? count - 1 - i : i;
    size_t earlier = reverse ? later + 1 : later - 1;
    for (size_t before = 0; before < view.outer; ++before)
      for (size_t after = 0; after < view.inner; ++after)
        if (size_t at = view.getIndex(before, later, after);
            failed(combiner.add(view.getIndex(before, earlier, after), at, at)))
          return failure();
    if (failed(combiner.flush()))
      return failure();
  }
  return success();
}

static LogicalResult translate(Translator &t, ScanOp op) {
  AxisView view(getShape(op.getSources().front()), op.getAxis());
  SmallVector<Slot> results = t.get(op.getResults());
  const Word *length = t.getWords(op.getLength());
  auto combiner =
      Combiner::create(t, *op.getBody(), results, view.outer * view.inner);
  if (failed(combiner))
    return failure();
  t.emit([=, combiner = std::move(*combiner), sources = t.get(op.getSources()),
          reverse = op.getReverse()]() mutable {
    copySlots(sources, results);
    return scanInPlace(combiner, view, countPositions(view, length), reverse);
  });
  poisonPastLength(t, op.getResults(), view, length);
  return success();
}

/// An unsigned number that sorts as the key `bits` should.
static Word getSortRank(Word bits, NumberType type, bool isUnsigned) {
  Word sign = type.getSignBit();
  if (!type.isFloat())
    return isUnsigned ? bits : bits ^ sign;
  if (std::isnan(decode(type, bits)))
    return type.getMask();
  return bits & sign ? sign - (bits ^ sign) : sign + bits;
}

static LogicalResult translate(Translator &t, SortOp op) {
  AxisView view(getShape(op.getSources().front()), op.getAxis());
  const Word *length = t.getWords(op.getLength());
  t.emit([=, sources = t.get(op.getSources()), results = t.get(op.getResults()),
          type = getNumberType(op.getSources().front()),
          isUnsigned = op.getIsUnsigned(),
          flip = op.getDescending() ? ~Word{0} : 0] {
    // Ties go by the index, which makes the sort stable.
    std::vector<std::pair<Word, size_t>> order(countPositions(view, length));
    for (size_t line = 0; line < view.outer * view.inner; ++line) {
      size_t first = view.getIndex(line / view.inner, 0, line % view.inner);
      for (auto [i, entry] : llvm::enumerate(order)) {
        size_t at = first + (i * view.inner);
        entry = {getSortRank(sources[0][at], type, isUnsigned) ^ flip, at};
      }
      llvm::sort(order);
      for (auto [source, result] : llvm::zip(sources, results))
        for (auto [i, entry] : llvm::enumerate(order))
          result[first + (i * view.inner)] = source[entry.second];
    }
  });
  poisonPastLength(t, op.getResults(), view, length);
  return success();
}

Translation translateComputeOp(Translator &translator, Operation *op) {
  return llvm::TypeSwitch<Operation *, Translation>(op)
      .Case<arith::ConstantOp, DotOp, PtxOp, ReduceOp, ScaledOp, ScanOp,
            SortOp>([&](auto known) { return translate(translator, known); })
      .Default([&](auto) { return translateElementwise(translator, op); });
}

} // namespace tilec::interpreter
