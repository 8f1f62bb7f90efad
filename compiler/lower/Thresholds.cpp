#include "compiler/lower/Thresholds.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

/// Fewer columns are cheaper to compare one by one.
constexpr int64_t kLeastColumns = 8;
constexpr int kMaxDepth = 8;

/// What each step along `axis` adds to `tile`, if that is a constant.
static std::optional<int64_t> getSlope(Value tile, int64_t axis, int depth) {
  Operation *op = tile.getDefiningOp();
  if (!op || depth == 0)
    return std::nullopt;
  if (isa<tile::IotaOp>(op))
    return 1;
  if (APInt splat; matchPattern(tile, m_ConstantInt(&splat)))
    return 0;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    ArrayRef<int64_t> axes = broadcast.getAxes();
    int64_t source = llvm::find(axes, axis) - axes.begin();
    if (source == std::ssize(axes) ||
        tile::getShape(broadcast.getSource())[source] == 1)
      return 0;
    return getSlope(broadcast.getSource(), source, depth - 1);
  }
  if (!isa<arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<int64_t> left = getSlope(op->getOperand(0), axis, depth - 1),
                         right = getSlope(op->getOperand(1), axis, depth - 1);
  if (!left || !right)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *left + *right : *left - *right;
}

/// A bit for each of a thread's registers along `axis`: whether it stands more
/// than the unsigned `distance` past the first.
static Value markBeyond(ThreadBuilder &b, const Layout &layout, unsigned axis,
                        Value distance) {
  int64_t weight = layout.getExtent(axis),
          registers = layout.count(axis, Unit::Register);
  unsigned bits = registers <= 32 ? 32 : 64;
  Value rest = b.resize(b.apply<arith::MinUIOp>(distance, weight), 32),
        last = b.i32(0);
  for (Digit digit : layout.getDigits(axis)) {
    weight /= digit.size;
    if (digit.unit != Unit::Register)
      continue;
    registers /= digit.size;
    Value steps = b.smin(b.udiv(rest, weight), digit.size - 1);
    rest = b.sub(rest, b.mul(steps, weight));
    last = b.add(last, b.mul(steps, registers));
  }
  return b.shl(b.constant(b.getIntegerType(bits), -2), b.resize(last, bits));
}

/// The same for whether `first`, moved on to that register, satisfies
/// `predicate` against `threshold`. The answer flips where it passes the
/// threshold, and again where it wraps round.
static Value markHolding(ThreadBuilder &b, const Layout &layout, unsigned axis,
                         arith::CmpIPredicate predicate, Value first,
                         Value threshold) {
  using enum arith::CmpIPredicate;
  Value gap = b.sub(threshold, first);
  Value flips = b.bitXor(
      markBeyond(b, layout, axis,
                 predicate == slt || predicate == sge ? b.sub(gap, 1) : gap),
      markBeyond(b, layout, axis,
                 b.sub(b.i64(std::numeric_limits<int64_t>::max()), first)));
  return b.select(b.compare(predicate, first, threshold), b.bitXor(flips, -1),
                  flips);
}

std::optional<Fragment> compareWithThreshold(ThreadBuilder &b,
                                             arith::CmpIOp compare,
                                             const Fragment &left,
                                             const Fragment &right) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  Layout layout = getLayout(compare.getResult());
  if (layout.getRank() == 0 || !left.front().getType().isInteger(64) ||
      !llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return std::nullopt;
  Position shape = layout.getFragmentShape();
  unsigned axis = llvm::max_element(shape) - shape.begin();
  std::optional<int64_t> leftSlope =
                             getSlope(compare.getLhs(), axis, kMaxDepth),
                         rightSlope =
                             getSlope(compare.getRhs(), axis, kMaxDepth);
  // Neighbours have a bit each in a word of their own.
  if (int64_t run = std::gcd(layout.getVectorWidth(axis), 32);
      shape[axis] > 64 && run >= kLeastColumns)
    shape[axis] = run;
  if (shape[axis] < kLeastColumns || shape[axis] > 64 || !leftSlope ||
      !rightSlope || std::abs(*leftSlope) + std::abs(*rightSlope) != 1)
    return std::nullopt;

  // Swapping the sides reverses the order, and so does inverting their bits.
  bool swaps = *leftSlope == 0, inverts = *leftSlope + *rightSlope < 0;
  if (swaps != inverts)
    predicate = predicate == slt   ? sgt
                : predicate == sle ? sge
                : predicate == sgt ? slt
                                   : sle;
  Layout marked = shape[axis] < layout.count(axis, Unit::Register)
                      ? layout.withAxis(axis, {Digit::reg(shape[axis])})
                      : layout;
  Fragment result(left.size());
  for (ArrayRef<int64_t> row : listRuns(layout, axis, shape[axis])) {
    auto getSide = [&](const Fragment &side) {
      return inverts ? b.bitXor(side[row.front()], -1) : side[row.front()];
    };
    Value marks =
        markHolding(b, marked, axis, predicate, getSide(swaps ? right : left),
                    getSide(swaps ? left : right));
    for (auto [bit, index] : llvm::enumerate(row))
      result[index] = b.ne(b.bitAnd(marks, int64_t{1} << bit), 0);
  }
  return result;
}

} // namespace tilec::lower
