// What each op makes of its operands' facts. Ranges are MLIR's.

#include "compiler/analysis/IndexFacts.h"
#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {

static Step add(Step first, Step second) {
  return first && second ? Step(static_cast<uint64_t>(*first) + *second)
                         : Step();
}

static Step multiply(Step first, Step second) {
  return first && second ? Step(static_cast<uint64_t>(*first) * *second)
                         : Step();
}

/// The constant that a shift by `count` multiplies or divides by.
static std::optional<int64_t> getPowerOfTwo(const IndexFacts &count) {
  int64_t bits = count.getConstant().value_or(-1);
  if (bits < 0 || bits + 1 >= count.getWidth())
    return std::nullopt;
  return int64_t{1} << bits;
}

namespace {

/// The first operand of an elementwise op, along one axis that it has a step
/// for.
struct Progression {
  const IndexFacts &facts;
  ArrayRef<int64_t> shape;
  int64_t step;

  bool staysInBlock(unsigned bits) const {
    return facts.staysInBlock(shape, bits);
  }

  /// Whether no step wraps. One that did would be longer than the range.
  bool isExact(bool isSigned) const {
    const ConstantIntRanges &range = facts.range;
    APInt length =
        isSigned ? range.smax() - range.smin() : range.umax() - range.umin();
    return (~length).uge(llvm::AbsoluteValue(step)) ||
           staysInBlock(facts.getWidth() - 1);
  }

  /// For a quotient that is rounded down.
  Step divide(std::optional<int64_t> divisor, bool isSigned) const {
    if (!divisor || *divisor <= 0)
      return std::nullopt;
    if (staysInBlock(llvm::countr_zero<uint64_t>(*divisor)))
      return 0;
    return step % *divisor == 0 && isExact(isSigned) ? Step(step / *divisor)
                                                     : Step();
  }

  /// For an unsigned remainder.
  Step reduce(const IndexFacts &modulus) const {
    if (facts.range.umax().ult(modulus.range.umin()))
      return step;
    std::optional<int64_t> divisor = modulus.getConstant();
    Step quotient = divide(divisor, /*isSigned=*/false);
    return add(step, multiply(quotient, multiply(divisor, -1)));
  }

  Step keepBits(std::optional<int64_t> constant) const {
    if (!constant)
      return std::nullopt;
    uint64_t mask = *constant;
    unsigned low = llvm::countr_one(mask);
    if (staysInBlock(low) || facts.range.umax().getActiveBits() <= low)
      return step;
    bool isFixed = staysInBlock(llvm::countr_zero(mask)) ||
                   llvm::countr_zero<uint64_t>(step) >= llvm::bit_width(mask);
    return isFixed ? Step(0) : Step();
  }
};

} // namespace

static bool shareNoBit(const IndexFacts &a, const IndexFacts &b) {
  return a.getCommonZeros() >= b.range.umax().getActiveBits() ||
         b.getCommonZeros() >= a.range.umax().getActiveBits();
}

static Step inferStep(Operation *op, ArrayRef<const IndexFacts *> operands,
                      size_t axis) {
  // The condition of a select may be a scalar.
  auto along = [&](const IndexFacts *facts) {
    return facts->steps.empty() ? Step(0) : facts->steps[axis];
  };
  if (llvm::all_of(operands, [&](auto *facts) { return along(facts) == 0; }))
    return 0;
  const IndexFacts &a = *operands.front(), &b = *operands.back();
  Step left = along(&a), right = along(&b);
  if (isa<arith::SelectOp>(op))
    return left == 0 && along(operands[1]) == right ? right : Step();
  if (!left)
    return std::nullopt;

  Progression x{a, tile::getShape(op->getOperand(0)), *left};
  return TypeSwitch<Operation *, Step>(op)
      .Case([&](arith::AddIOp) { return add(left, right); })
      .Case([&](arith::SubIOp) { return add(left, multiply(right, -1)); })
      .Case([&](arith::MulIOp) {
        return b.getConstant() ? multiply(left, b.getConstant())
                               : multiply(right, a.getConstant());
      })
      .Case([&](arith::ShLIOp) { return multiply(left, getPowerOfTwo(b)); })
      .Case<arith::OrIOp, arith::XOrIOp>(
          [&](auto) { return shareNoBit(a, b) ? add(left, right) : Step(); })
      .Case([&](arith::AndIOp) { return x.keepBits(b.getConstant()); })
      .Case([&](arith::TruncIOp) { return left; })
      .Case<arith::ExtSIOp, arith::ExtUIOp>([&](auto) {
        return x.isExact(isa<arith::ExtSIOp>(op)) ? left : Step();
      })
      .Case<arith::ShRSIOp, arith::ShRUIOp>([&](auto) {
        return x.divide(getPowerOfTwo(b), isa<arith::ShRSIOp>(op));
      })
      .Case<arith::FloorDivSIOp, arith::DivUIOp>([&](auto) {
        return x.divide(b.getConstant(), isa<arith::FloorDivSIOp>(op));
      })
      .Case([&](arith::RemUIOp) { return x.reduce(b); })
      .Case([&](arith::RemSIOp) {
        return a.isNonNegative() && b.isNonNegative() ? x.reduce(b) : Step();
      })
      .Default(Step());
}

static unsigned inferZeros(Operation *op, ArrayRef<const IndexFacts *> operands,
                           ArrayRef<Step> steps) {
  const IndexFacts &last = *operands.back();
  // A select's condition is not among its last two operands.
  unsigned a = operands.take_back(2).front()->getZeros(steps),
           b = last.getZeros(steps);
  auto divideBy = [&](std::optional<int64_t> divisor) -> unsigned {
    return divisor && *divisor > 0 && llvm::isPowerOf2_64(*divisor)
               ? a - std::min(a, llvm::Log2_64(*divisor))
               : 0;
  };
  return TypeSwitch<Operation *, unsigned>(op)
      .Case<arith::AddIOp, arith::SubIOp, arith::OrIOp, arith::XOrIOp,
            arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp,
            arith::RemSIOp, arith::RemUIOp, arith::SelectOp, arith::ExtSIOp,
            arith::ExtUIOp, arith::TruncIOp>(
          [&](auto) { return std::min(a, b); })
      .Case([&](arith::AndIOp) { return std::max(a, b); })
      .Case([&](arith::MulIOp) { return a + b; })
      .Case([&](arith::ShLIOp) {
        return a + last.range.umin().getLimitedValue(last.getWidth());
      })
      .Case<arith::ShRSIOp, arith::ShRUIOp>(
          [&](auto) { return divideBy(getPowerOfTwo(last)); })
      .Case<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivUIOp>(
          [&](auto) { return divideBy(last.getConstant()); })
      .Default(0U);
}

static IndexFacts inferArithmetic(OpResult result,
                                  ArrayRef<const IndexFacts *> operands) {
  Operation *op = result.getOwner();
  IndexFacts facts = IndexFacts::getUnknown(result.getType());
  if (isa<arith::SelectOp>(op))
    if (std::optional<int64_t> condition = operands.front()->getConstant())
      return *operands[*condition ? 1 : 2];
  if (auto ranges = dyn_cast<InferIntRangeInterface>(op))
    ranges.inferResultRangesFromOptional(
        llvm::map_to_vector<3>(
            operands,
            [](auto *each) { return IntegerValueRange(each->range); }),
        [&](Value value, const IntegerValueRange &range) {
          if (value == result && !range.isUninitialized())
            facts.range = range.getValue();
        });
  for (auto [axis, step] : llvm::enumerate(facts.steps))
    step = inferStep(op, operands, axis);
  facts.zeros = inferZeros(op, operands, facts.steps);
  return facts;
}

static IndexFacts inferReshape(tile::ReshapeOp op, const IndexFacts &source) {
  ArrayRef<int64_t> from = tile::getShape(op.getSource()),
                    to = tile::getShape(op.getType());
  SmallVector<int64_t> sourceStrides = computeStrides(from);
  IndexFacts facts{source.range, source.getCommonZeros()};
  for (auto [size, stride] : llvm::zip_equal(to, computeStrides(to))) {
    // An axis keeps a step if it is the whole of one of the source's, or an
    // even part of it.
    Step &step = facts.steps.emplace_back(size == 1 ? Step(0) : Step());
    for (auto [whole, unit, known] :
         llvm::zip_equal(from, sourceStrides, source.steps))
      if (stride % unit == 0 && whole * unit % (size * stride) == 0)
        step = multiply(known, stride / unit);
  }
  if (source.hasAllSteps() && facts.hasAllSteps())
    facts.zeros = source.zeros;
  return facts;
}

/// For the ops that only move the elements of their first operand.
static std::optional<IndexFacts> inferRearrangement(Operation *op,
                                                    const IndexFacts &source) {
  IndexFacts facts = source;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    facts.steps.assign(tile::getShape(broadcast.getType()).size(), 0);
    for (auto [axis, step] : llvm::zip_equal(broadcast.getAxes(), source.steps))
      facts.steps[axis] = step;
    return facts;
  }
  if (auto permute = dyn_cast<tile::PermuteOp>(op)) {
    applyPermutationToVector(facts.steps, permute.getOrder());
    return facts;
  }
  if (auto slice = dyn_cast<tile::SliceOp>(op)) {
    Step &step = facts.steps[slice.getAxis()];
    uint64_t skipped =
        multiply(step, slice.getStartAttr().getInt()).value_or(0);
    facts.zeros = std::min<unsigned>(facts.zeros, llvm::countr_zero(skipped));
    step = multiply(step, slice.getStepAttr().getInt());
    return facts;
  }
  if (auto reshape = dyn_cast<tile::ReshapeOp>(op))
    return inferReshape(reshape, source);
  return std::nullopt;
}

static ConstantIntRanges getRangeUpTo(unsigned width, uint64_t most) {
  return llvm::isUIntN(width, most) ? ConstantIntRanges::fromUnsigned(
                                          APInt(width, 0), APInt(width, most))
                                    : ConstantIntRanges::maxRange(width);
}

static IndexFacts inferByOp(OpResult result,
                            ArrayRef<const IndexFacts *> operands) {
  Operation *op = result.getOwner();
  IndexFacts unknown = IndexFacts::getUnknown(result.getType());
  unsigned width = unknown.getWidth();
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return {ConstantIntRanges::constant(constant), 0, unknown.steps};
  if (isa<tile::IotaOp>(op))
    return {
        getRangeUpTo(width, tile::getShape(result).front() - 1), width, {1}};
  if (operands.empty() || llvm::is_contained(operands, nullptr))
    return unknown;
  if (auto length = dyn_cast<tile::LengthOp>(op))
    return {getRangeUpTo(width, length.getCapacity()),
            std::min<unsigned>({operands[0]->zeros, operands[1]->zeros,
                                static_cast<unsigned>(
                                    llvm::countr_zero(length.getCapacity()))})};
  if (isa<arith::ArithDialect>(op->getDialect()))
    return inferArithmetic(result, operands);
  return inferRearrangement(op, *operands.front()).value_or(unknown);
}

IndexFacts inferIndexFacts(OpResult result,
                           ArrayRef<const IndexFacts *> operands) {
  IndexFacts facts = inferByOp(result, operands);
  std::optional<APInt> constant = facts.range.getConstantValue();
  facts.zeros = constant ? constant->countr_zero()
                         : std::min(facts.zeros, facts.getWidth());
  for (auto [step, size] : llvm::zip_equal(facts.steps, tile::getShape(result)))
    if (constant || size == 1)
      step = 0;
    else if (step)
      step = llvm::SignExtend64(*step, facts.getWidth());
  return facts;
}

} // namespace tilec
