// A thread's share of `m.index[:, None] - n.index` is one number plus a small
// constant for each register. Sums keep that form, and comparisons and
// conversions use it. No extent is assumed to be small: every result is exact,
// even where the arithmetic wraps.

#include "compiler/lower/Indices.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <map>

using namespace mlir;

namespace tilec::lower {

/// Offsets are smaller than this.
constexpr int64_t kMaxOffset = 1 << 20;
/// Fewer registers than this do not repay a branch.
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

/// Compares one register, the gap between the two, with a constant for each
/// element. That does not tell their order if one of them may wrap.
static Fragment emitComparison(Emitter &gpu, arith::CmpIPredicate predicate,
                               const Indices &left, const Indices &right) {
  ThreadBuilder &b = gpu.b;
  using enum arith::CmpIPredicate;
  if (predicate != eq && predicate != ne &&
      (!llvm::is_contained({slt, sle, sgt, sge}, predicate) ||
       !isModest(left.first) || !isModest(right.first)))
    return {};
  // LLVM would see through a truncation, and compare in 64 bits again.
  Value gap = gpu.hideLowHalf(
      b.clamp(b.sub(left.first, right.first), -2 * kMaxOffset, 2 * kMaxOffset));
  return combine(right, left, /*subtracts=*/true).map([&](int64_t offset) {
    return b.compare(predicate, gap, offset);
  });
}

/// A GPU adds floats many times as fast as it converts 64-bit integers.
static Fragment emitFloats(ThreadBuilder &b, const Indices &indices,
                           bool absolute) {
  auto convert = [&](Value integer) -> Value {
    return arith::SIToFPOp::create(b, b.getF32Type(), integer);
  };
  auto addExactly = [&] {
    Value first = convert(b.resize(indices.first, 32));
    return indices.map([&](int64_t offset) -> Value {
      Value sum = arith::AddFOp::create(
          b, first,
          arith::ConstantOp::create(
              b, b.getF32FloatAttr(static_cast<float>(offset))));
      return absolute ? LLVM::FAbsOp::create(b, sum) : sum;
    });
  };
  auto convertEach = [&] {
    return indices.map([&](int64_t offset) {
      Value index = b.add(indices.first, offset);
      return convert(absolute ? LLVM::AbsOp::create(b, index.getType(), index,
                                                    /*is_int_min_poison=*/false)
                              : index);
    });
  };
  Value isExact = b.ult(b.add(indices.first, 1 << 24), 2 << 24);
  return b.ifThenElse(isExact, addExactly, convertEach);
}

/// Converts indices, or their absolute values, to `f32`.
static Fragment emitConversion(ThreadBuilder &b, tile::ConvertOp op,
                               Fragment source) {
  bool absolute = llvm::all_of(
      source, [](Value index) { return index.getDefiningOp<LLVM::AbsOp>(); });
  if (absolute)
    for (Value &index : source)
      index = index.getDefiningOp()->getOperand(0);
  std::optional<Indices> indices = Indices::match(source);
  if (!indices || indices->isUniform() ||
      !indices->first.getType().isInteger(64) ||
      !getElementTypeOrSelf(op.getType()).isF32() || op.getIsUnsigned() ||
      source.size() < kLeastRegisters)
    return {};
  return emitFloats(b, *indices, absolute);
}

Fragment emitOnIndices(Emitter &gpu, Operation &op,
                       ArrayRef<Fragment> operands) {
  ThreadBuilder &b = gpu.b;
  if (auto conversion = dyn_cast<tile::ConvertOp>(op))
    return emitConversion(b, conversion, operands.front());
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::TruncIOp,
           arith::CmpIOp>(op))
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
  return emitComparison(gpu, cast<arith::CmpIOp>(op).getPredicate(), *left,
                        *right);
}

} // namespace tilec::lower
