// A thread's share of `m.index[:, None] - n.index` is one number plus a small
// constant for each register. Sums keep that form, and comparisons and
// conversions use it. No extent is assumed to be small: every result is exact,
// even where the arithmetic wraps.

#include "compiler/targets/nvidia/Indices.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <map>

using namespace mlir;

namespace tilec::nvidia {

/// Offsets are smaller than this.
constexpr int64_t kMaxOffset = 1 << 20;
/// Distances that no offsets can bridge.
constexpr int64_t kClose = 4 * kMaxOffset, kFar = 4 * kClose;
/// Fewer registers than this do not repay the work of narrowing.
constexpr size_t kLeastRegisters = 16;

namespace {

/// A fragment whose register `i` is `first + offsets[i]`.
struct Indices {
  Value first;
  SmallVector<int64_t> offsets;

  static std::optional<Indices> match(const Fragment &fragment);

  bool isUniform() const {
    return llvm::all_of(offsets, [](int64_t offset) { return offset == 0; });
  }
  /// Calls `emit` once for each offset, however many registers have it.
  Fragment map(function_ref<Value(int64_t)> emit) const {
    std::map<int64_t, Value> known;
    return llvm::map_to_vector(offsets, [&](int64_t offset) {
      Value &value = known[offset];
      return value = value ? value : emit(offset);
    });
  }
  Fragment startAt(ThreadBuilder &b, Value start) const {
    return map([&](int64_t offset) { return b.add(start, offset); });
  }
};

} // namespace

static std::optional<int64_t> getDistance(Value from, Value to) {
  if (from == to)
    return 0;
  if (auto sum = to.getDefiningOp<arith::AddIOp>(); sum && sum.getLhs() == from)
    return getConstantIntValue(sum.getRhs());
  std::optional<int64_t> start = getConstantIntValue(from),
                         end = getConstantIntValue(to);
  if (!start || !end)
    return std::nullopt;
  return static_cast<uint64_t>(*end) - static_cast<uint64_t>(*start);
}

static bool isSmall(std::optional<int64_t> offset) {
  return offset && -kMaxOffset < *offset && *offset < kMaxOffset;
}

std::optional<Indices> Indices::match(const Fragment &fragment) {
  Indices indices{fragment.front(), {}};
  if (!indices.first.getType().isInteger(32) &&
      !indices.first.getType().isInteger(64))
    return std::nullopt;
  for (Value element : fragment) {
    std::optional<int64_t> offset = getDistance(indices.first, element);
    if (!offset || !isSmall(offset))
      return std::nullopt;
    indices.offsets.push_back(*offset);
  }
  return indices;
}

/// `left` with the offsets of `right` added or subtracted.
static Indices combine(Indices left, const Indices &right, bool subtracts) {
  for (auto [offset, other] : llvm::zip_equal(left.offsets, right.offsets))
    offset += subtracts ? -other : other;
  return left;
}

static Fragment emitProduct(ThreadBuilder &b, Indices left,
                            const Indices &right) {
  std::optional<int64_t> factor = getConstantIntValue(right.first);
  if (!factor || !isSmall(factor) || !right.isUniform())
    return {};
  for (int64_t &offset : left.offsets)
    offset *= *factor;
  return left.startAt(b, b.mul(left.first, *factor));
}

static Value isWithin(ThreadBuilder &b, Value value, int64_t radius) {
  return b.ult(b.add(value, radius), 2 * radius);
}

/// Two `i32`s that compare as `left` and `right` do, whatever offsets are
/// added. Only two kinds of distance matter, and only when they are short: from
/// each other, and from where the integers wrap.
static std::pair<Value, Value> narrowPair(ThreadBuilder &b, Value left,
                                          Value right) {
  auto keepNearWrap = [&](Value wide, Value otherwise) {
    return b.select(isWithin(b, b.bitXor(wide, llvm::minIntN(64)), kFar),
                    b.bitXor(b.resize(wide, 32), llvm::minIntN(32)), otherwise);
  };
  Value gap = b.sub(left, right), anchor = keepNearWrap(right, b.i32(0));
  Value apart =
      keepNearWrap(left, b.select(b.slt(left, right), b.i32(-kFar), kFar));
  return {b.select(isWithin(b, gap, kClose), b.add(anchor, b.resize(gap, 32)),
                   apart),
          anchor};
}

/// Whether `value` is a sum of so few 32-bit numbers that it is far from
/// wrapping.
static bool isModest(Value value, int depth = 8) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return llvm::isInt<33>(*constant);
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
    return true;
  return depth > 0 && isa_and_present<arith::AddIOp, arith::SubIOp>(op) &&
         llvm::all_of(op->getOperands(),
                      [&](Value term) { return isModest(term, depth - 1); });
}

static Fragment emitComparison(ThreadBuilder &b, arith::CmpIPredicate predicate,
                               const Indices &left, const Indices &right) {
  using enum arith::CmpIPredicate;
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate))
    return {};
  if (isModest(left.first) && isModest(right.first)) {
    // One register serves all, each with a constant of its own.
    Value gap =
        b.resize(b.clamp(b.sub(left.first, right.first), -kFar, kFar), 32);
    return combine(right, left, /*subtracts=*/true).map([&](int64_t offset) {
      return b.compare(predicate, gap, offset);
    });
  }
  if (left.offsets.size() < kLeastRegisters)
    return {};
  auto [leftFirst, rightFirst] = narrowPair(b, left.first, right.first);
  Fragment lefts = left.startAt(b, leftFirst),
           rights = right.startAt(b, rightFirst), results;
  // Equal registers must stay one value, or a mask would cut a vector up.
  DenseMap<std::pair<Value, Value>, Value> known;
  for (auto [x, y] : llvm::zip_equal(lefts, rights)) {
    Value &result = known[{x, y}];
    result = result ? result : b.compare(predicate, x, y);
    results.push_back(result);
  }
  return results;
}

/// A GPU adds floats many times as fast as it converts 64-bit integers.
static Fragment emitFloats(ThreadBuilder &b, const Indices &indices) {
  auto convert = [&](Value integer) -> Value {
    return arith::SIToFPOp::create(b, b.getF32Type(), integer);
  };
  auto addExactly = [&] {
    Value first = convert(b.resize(indices.first, 32));
    return indices.map([&](int64_t offset) -> Value {
      return arith::AddFOp::create(
          b, first,
          arith::ConstantOp::create(
              b, b.getF32FloatAttr(static_cast<float>(offset))));
    });
  };
  auto convertEach = [&] {
    return indices.map(
        [&](int64_t offset) { return convert(b.add(indices.first, offset)); });
  };
  return b.ifThenElse(isWithin(b, indices.first, 1 << 24), addExactly,
                      convertEach);
}

Fragment emitOnIndices(ThreadBuilder &b, Operation &op,
                       ArrayRef<Fragment> operands) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::TruncIOp,
           arith::CmpIOp, tile::ConvertOp>(op))
    return {};
  std::optional<Indices> left = Indices::match(operands.front()),
                         right = Indices::match(operands.back());
  if (!left || !right || (left->isUniform() && right->isUniform()))
    return {};
  Type result = getElementTypeOrSelf(op.getResult(0));
  if (isa<arith::AddIOp>(op))
    return combine(*left, *right, /*subtracts=*/false)
        .startAt(b, b.add(left->first, right->first));
  if (isa<arith::SubIOp>(op))
    return combine(*left, *right, /*subtracts=*/true)
        .startAt(b, b.sub(left->first, right->first));
  if (isa<arith::MulIOp>(op))
    return emitProduct(b, *left, *right);
  if (isa<arith::TruncIOp>(op))
    return result.isInteger(32) ? left->startAt(b, b.resize(left->first, 32))
                                : Fragment();

  if (!left->first.getType().isInteger(64))
    return {};
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return emitComparison(b, comparison.getPredicate(), *left, *right);
  return result.isF32() && left->offsets.size() >= kLeastRegisters &&
                 !cast<tile::ConvertOp>(op).getIsUnsigned()
             ? emitFloats(b, *left)
             : Fragment();
}

} // namespace tilec::nvidia
