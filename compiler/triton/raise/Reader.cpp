#include "compiler/triton/raise/Reader.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::triton {

/// A longer polynomial counts as one symbol.
constexpr size_t kMostTerms = 32;
/// A range that its type alone does not make this small is worth a proof.
constexpr unsigned kTightBits = 20;
/// Shorter runs make no vector that is worth a split.
constexpr int64_t kShortestRun = 4;

static unsigned getWidth(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

bool lookThroughShape(Value &tile, Frame &frame) {
  Operation *op = tile.getDefiningOp();
  if (!isa_and_present<tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp>(op))
    return false;
  Value source = op->getOperand(0);
  ArrayRef<int64_t> shape = tile::getShape(source);
  Frame inner(shape.size(), -1);
  auto isLong = [](int64_t size) { return size > 1; };
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    for (auto [own, axis, size] : llvm::zip(inner, broadcast.getAxes(), shape))
      own = isLong(size) ? frame[axis] : -1;
  } else if (auto permute = dyn_cast<tile::PermuteOp>(op)) {
    for (auto [axis, own] : llvm::zip(frame, permute.getOrder()))
      inner[own] = axis;
  } else {
    if (!llvm::equal(llvm::make_filter_range(shape, isLong),
                     llvm::make_filter_range(tile::getShape(tile), isLong)))
      return false;
    Frame axes = frame;
    llvm::erase(axes, -1);
    for (int64_t *next = axes.begin();
         auto [own, size] : llvm::zip(inner, shape))
      own = isLong(size) ? *next++ : -1;
  }
  tile = source;
  frame = inner;
  return true;
}

Polynomial Reader::read(Value value, const Frame &frame) {
  std::pair key(value.getAsOpaquePointer(), frame);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Polynomial result = readAnew(value, frame);
  if (result.getTerms().size() > kMostTerms)
    result = readOpaque(value, frame);
  return known[key] = result;
}

Polynomial Reader::readExact(Value value, const Frame &frame) {
  if (Frame inner = frame; lookThroughShape(value, inner))
    return readExact(value, inner);
  Polynomial result = read(value, frame);
  unsigned width = getWidth(value);
  if (std::optional<int64_t> constant = result.getConstant())
    return llvm::SignExtend64(*constant, width);
  if (isa_and_present<arith::ExtSIOp>(value.getDefiningOp()) ||
      (symbols.isHost(value) && result == readOpaque(value, frame)))
    return result;
  Interval range = symbols.bound(result);
  if (range.isTight() ||
      (width == 64 && range.slack == Interval::Slack::Narrow &&
       range.low.getConstant() && range.high.getConstant() &&
       range.low.getConstant() > -Proof::kExact &&
       range.high.getConstant() < Proof::kExact)) {
    double limit =
        std::min(std::ldexp(1, static_cast<int>(width) - 1), Proof::kExact);
    proof.assumeWithin(range, -limit, limit - 1);
    return result;
  }
  // A sum that leaves the high bits alone wraps just where they do.
  Polynomial varying = symbols.selectVarying(result);
  if (!varying.isZero() && width > 16)
    if (std::optional<Polynomial> low =
            symbols.findLowPart(result, symbols.getDivisor(result - varying)))
      return symbols.getWrapped(result - *low, width) + *low;
  return readOpaque(value, frame);
}

Polynomial Reader::readOpaque(Value value, const Frame &frame,
                              std::optional<Interval> range) {
  IndexFacts facts = analysis.get(value);
  if (symbols.isHost(value)) {
    Bound exact = proof.get(value);
    range = {exact, exact};
  } else if (!range || !range->isTight()) {
    const APInt &low = facts.range.smin(), &high = facts.range.smax();
    unsigned bits =
        std::max(low.getSignificantBits(), high.getSignificantBits());
    range = {proof.get(low.signedRoundToDouble()),
             proof.get(high.signedRoundToDouble()),
             bits <= kTightBits ? Interval::Slack::Tight
             : bits <= 32       ? Interval::Slack::Narrow
                                : Interval::Slack::Wide};
  }
  return symbols.getOpaque(value, frame, *range,
                           int64_t{1} << std::min(facts.getCommonZeros(), 32U));
}

Polynomial Reader::readAnew(Value value, const Frame &frame) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  if (auto argument = dyn_cast<BlockArgument>(value))
    return readArgument(argument, frame);
  if (Frame inner = frame; lookThroughShape(value, inner))
    return read(value, inner);
  Operation *op = value.getDefiningOp();
  if (isa<tile::IotaOp>(op))
    return symbols.getPosition(frame.front());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return readResult(loop, cast<OpResult>(value), frame);
  return isa<arith::ArithDialect>(op->getDialect()) && op->getNumResults() == 1
             ? readArithmetic(op, frame)
             : readOpaque(value, frame);
}

Polynomial Reader::readArgument(BlockArgument argument, const Frame &frame) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (isa<tile::GridOp>(owner))
    return readOpaque(
        argument, frame,
        Interval{proof.get(0.0),
                 (proof.get(owner->getOperand(argument.getArgNumber())) - 1)
                     .max(proof.get(0.0))});
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return argument == loop.getInductionVar()
               ? readCounter(loop)
               : readCarried(loop, argument, frame);
  return readOpaque(argument, frame);
}

Polynomial Reader::readArithmetic(Operation *op, const Frame &frame) {
  Value result = op->getResult(0), x = op->getOperand(0),
        y = op->getOperands().back();
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    Polynomial left = read(x, frame), right = read(y, frame);
    if (isa<arith::MulIOp>(op))
      return left * right;
    return isa<arith::AddIOp>(op) ? left + right : left - right;
  }
  if (APInt count; isa<arith::ShLIOp>(op) &&
                   matchPattern(y, m_ConstantInt(&count)) &&
                   count.ult(getWidth(x) - 1))
    return read(x, frame) * (int64_t{1} << count.getZExtValue());
  if (isa<arith::TruncIOp>(op))
    return read(x, frame);
  if (isa<arith::ExtSIOp>(op))
    return readExact(x, frame);
  if (symbols.isHost(result))
    return readOpaque(result, frame);
  if (isa<arith::ExtUIOp>(op) && getWidth(x) >= 32) {
    if (Interval range = bound(x, frame); range.isTight()) {
      proof.assume(range.low >= 0);
      return readExact(x, frame);
    }
  }
  if (std::optional<Division> division = readDivision(op, frame))
    return frame.empty() ? divideScalars(result, *division)
                         : divideTiles(result, frame, *division);
  if (!isa<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
    return readOpaque(result, frame);
  Interval a = bound(op->getOperands().end()[-2], frame), b = bound(y, frame);
  return readOpaque(
      result, frame,
      Interval{isa<arith::MaxSIOp>(op) ? a.low.max(b.low) : a.low.min(b.low),
               isa<arith::MinSIOp>(op) ? a.high.min(b.high)
                                       : a.high.max(b.high),
               std::max(a.slack, b.slack)});
}

std::optional<Reader::Division> Reader::readDivision(Operation *op,
                                                     const Frame &frame) {
  Division division{.dividend = {},
                    .divisor = {},
                    .takesRemainder =
                        isa<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op),
                    .truncates = isa<arith::DivSIOp, arith::RemSIOp>(op)};
  Value y = op->getOperands().back();
  APInt constant;
  bool isConstant = matchPattern(y, m_ConstantInt(&constant));
  if (division.truncates || isa<arith::DivUIOp, arith::RemUIOp>(op))
    division.divisor = readExact(y, frame);
  else if (isa<arith::ShRSIOp, arith::ShRUIOp>(op) && isConstant &&
           constant.ult(getWidth(y) - 1))
    division.divisor = int64_t{1} << constant.getZExtValue();
  else if (isa<arith::AndIOp>(op) && isConstant && constant.isMask() &&
           constant.getActiveBits() < getWidth(y) - 1)
    division.divisor = constant.getSExtValue() + 1;
  else
    return std::nullopt;
  division.dividend = readExact(op->getOperand(0), frame);
  return division;
}

Polynomial Reader::divideScalars(Value result, const Division &division) {
  Interval above = symbols.bound(division.dividend),
           below = symbols.bound(division.divisor);
  if (!above.isTight() || !below.isTight())
    return readOpaque(result, {});
  Bound zero = proof.get(0.0);
  Value isPlain = proof.b.bitAnd(above.low >= 0, below.low >= 1);
  // The usual case, in which the interval starts from a constant.
  if (!division.truncates ||
      (above.low.getConstant() >= 0 && symbols.isHost(division.divisor))) {
    proof.assume(isPlain);
    isPlain = proof.b.boolean(true);
  }
  Interval plain =
      division.takesRemainder
          ? Interval{zero, above.high.min(below.high - 1)}
          : Interval{above.low.floorDivide(below.high),
                     above.high.floorDivide(below.low.max(proof.get(1.0)))};
  Bound most = above.high.max(zero - above.low);
  return readOpaque(result, {},
                    Interval{plain.low.where(isPlain, zero - most),
                             plain.high.where(isPlain, most)});
}

void Reader::wishForSplit(const Polynomial &dividend, int64_t run) {
  for (auto [axis, size] : llvm::enumerate(symbols.getShape()))
    if (run >= kShortestRun && run < size &&
        dividend.contains(symbols.getCoordinate(axis)) &&
        (wanted.axis < 0 || run < wanted.run))
      wanted = {static_cast<int64_t>(axis), run};
}

/// A run that starts at a multiple of its length crosses no multiple of a
/// divisor that is one too. So its quotient is that of its start.
Polynomial Reader::divideTiles(Value result, const Frame &frame,
                               Division division) {
  auto &[dividend, divisor, takesRemainder, truncates] = division;
  Interval above = symbols.bound(dividend), below = symbols.bound(divisor);
  if (!above.isTight() || !below.isTight() || symbols.getAxes(divisor) != 0)
    return readOpaque(result, frame);
  proof.assume(above.low >= 0);
  proof.assume(below.low >= 1);

  Polynomial varying = symbols.selectVarying(dividend);
  int64_t aligned = symbols.getDivisor(dividend - varying), needed = 2;
  while (needed <= aligned && symbols.findLowPart(dividend, needed) != varying)
    needed *= 2;
  int64_t run = std::min(aligned, symbols.getDivisor(divisor));
  if (isBold && run < needed && needed <= aligned && symbols.isHost(divisor) &&
      !divisor.getConstant()) {
    run = needed;
    divisor = symbols.assumeMultiple(divisor, run);
  }
  wishForSplit(dividend, run);
  std::optional<Polynomial> low;
  for (; !low; run /= 2)
    low = symbols.findLowPart(dividend, run);
  unsigned width = getWidth(result);
  return takesRemainder
             ? symbols.getRemainder(dividend - *low, divisor, width) + *low
             : symbols.getQuotient(dividend - *low, divisor, width);
}

Polynomial Reader::readCounter(scf::ForOp loop) {
  Interval start = bound(loop.getLowerBound()),
           stop = bound(loop.getUpperBound()), step = bound(loop.getStep());
  Interval range{start.low, stop.high - 1, std::max(start.slack, stop.slack)};
  proof.assume(step.isTight() ? step.low >= 1 : proof.b.boolean(false));
  if (start.low == start.high && step.low == step.high)
    range.high = start.low + (range.high - start.low).roundDown(step.low);
  range.high = range.high.max(range.low);
  return readOpaque(loop.getInductionVar(), {}, range);
}

std::optional<Polynomial> Reader::findIncrement(scf::ForOp loop,
                                                BlockArgument carried,
                                                const Frame &frame) {
  if (llvm::is_contained(pending, loop))
    return std::nullopt;
  // What is read meanwhile takes the carried values as opaque.
  llvm::SaveAndRestore forgets(known, {});
  pending.push_back(loop);
  Polynomial increment =
      read(loop.getTiedLoopYieldedValue(carried)->get(), frame);
  increment -= read(carried, frame);
  pending.pop_back();
  if (symbols.changesIn(loop, increment))
    return std::nullopt;
  return increment;
}

Polynomial Reader::readCarried(scf::ForOp loop, BlockArgument carried,
                               const Frame &frame) {
  std::optional<Polynomial> increment = findIncrement(loop, carried, frame);
  if (!increment)
    return readOpaque(carried, frame);
  Polynomial first = read(loop.getTiedLoopInit(carried)->get(), frame);
  Polynomial distance = read(loop.getInductionVar());
  distance -= readExact(loop.getLowerBound());
  Polynomial step = readExact(loop.getStep());
  if (std::optional<Polynomial> rate = increment->divide(step))
    return first + (*rate * distance);
  return first + (*increment * symbols.getQuotient(distance, step, 64));
}

Polynomial Reader::readResult(scf::ForOp loop, OpResult result,
                              const Frame &frame) {
  std::optional<Polynomial> increment =
      findIncrement(loop, loop.getTiedLoopRegionIterArg(result), frame);
  Interval step = bound(loop.getStep());
  if (!increment || !step.isTight())
    return readOpaque(result, frame);
  proof.assume(step.low >= 1);
  TileBuilder b(loop);
  Value distance = b.smax(b.sub(loop.getUpperBound(), loop.getLowerBound()), 0);
  Value trips = b.apply<arith::DivSIOp>(
      b.add(distance, b.sub(loop.getStep(), 1)), loop.getStep());
  Polynomial first = read(loop.getTiedLoopInit(result)->get(), frame);
  return first + (*increment * read(trips));
}

} // namespace tilec::triton
