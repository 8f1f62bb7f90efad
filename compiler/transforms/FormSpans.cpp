// `x[start + arange(n)]` is written as a gather, and `mask=offsets < stop` as a
// mask, but they are a span and its length. As such they get vectors and TMA.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMSPANS
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kMaxStep = int64_t{1} << 20;
constexpr int kMaxDepth = 12;

namespace {

/// A tile of `start + step * i[axis]`, in wrapping arithmetic. If all its
/// elements are the same, `step` is 0 and `axis` is -1.
struct Line {
  Value start;
  int64_t step = 0, axis = -1;
};

class SpanFormer {
public:
  void formSpans(tile::AccessOpInterface access);
  void formLengths(tile::AccessOpInterface access);

private:
  std::optional<Line> getLine(Value value, int depth = kMaxDepth);
  std::optional<Line> deriveLine(Operation *op, int depth);
  bool absorb(tile::AccessOpInterface access, Value condition);
  Value simplifyMask(tile::AccessOpInterface access, Value mask, int depth);

  /// So that an index and the mask made from it share their `start`.
  DenseMap<Value, std::optional<Line>> lines;
};

} // namespace

std::optional<Line> SpanFormer::getLine(Value value, int depth) {
  if (!getElementTypeOrSelf(value).isInteger(64))
    return std::nullopt;
  if (!isa<RankedTensorType>(value.getType()))
    return Line{value};
  if (auto known = lines.find(value); known != lines.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  std::optional<Line> line =
      op && depth > 0 ? deriveLine(op, depth - 1) : std::nullopt;
  if (line && (line->step < 0 || line->step > kMaxStep))
    line.reset();
  if (line && line->step == 0)
    line->axis = -1;
  return lines[value] = line;
}

std::optional<Line> SpanFormer::deriveLine(Operation *op, int depth) {
  TileBuilder b(op);
  APInt constant;
  if (matchPattern(op, m_ConstantInt(&constant)))
    return Line{b.i64(constant.getSExtValue())};
  if (isa<tile::IotaOp>(op))
    return Line{b.i64(0), 1, 0};
  if (!isa<tile::BroadcastOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<Line> left = getLine(op->getOperand(0), depth);
  if (!left)
    return std::nullopt;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    if (left->axis < 0 || tile::getShape(op->getOperand(0))[left->axis] == 1)
      return Line{left->start};
    return Line{left->start, left->step, broadcast.getAxes()[left->axis]};
  }

  std::optional<Line> right = getLine(op->getOperand(1), depth);
  if (!right ||
      (left->axis >= 0 && right->axis >= 0 && left->axis != right->axis))
    return std::nullopt;
  int64_t axis = std::max(left->axis, right->axis);
  if (isa<arith::AddIOp>(op))
    return Line{b.add(left->start, right->start), left->step + right->step,
                axis};
  if (isa<arith::SubIOp>(op))
    return Line{b.sub(left->start, right->start), left->step - right->step,
                axis};
  // Canonical form has a constant on the right.
  int64_t factor = getConstantIntValue(right->start).value_or(-1);
  if (right->axis >= 0 || (axis >= 0 && (factor < 0 || factor > kMaxStep)))
    return std::nullopt;
  return Line{b.mul(left->start, right->start), left->step * factor, axis};
}

/// Calls `edit` with `access` as its own kind of op.
static void editAccess(Operation *access, auto edit) {
  TypeSwitch<Operation *>(access)
      .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::WaitOp>(edit);
}

void SpanFormer::formSpans(tile::AccessOpInterface access) {
  SmallVector<Value> offsets(access.getOffsets());
  SmallVector<int64_t> axes(access.getAxes()), steps(access.getSteps());
  bool gathers = false;
  for (auto [offset, axis, step] : llvm::zip_equal(offsets, axes, steps)) {
    if (!isa<RankedTensorType>(offset.getType()))
      continue;
    std::optional<Line> line = getLine(offset);
    if (!line || (line->axis >= 0 && llvm::is_contained(axes, line->axis))) {
      gathers = true;
      continue;
    }
    offset = line->start;
    axis = line->axis;
    step = std::max<int64_t>(line->step, 1);
  }
  // Only a gather may reach one element from several positions.
  for (auto [axis, size] : llvm::enumerate(tile::getShape(access.getTile())))
    if (!gathers && size > 1 && !llvm::is_contained(axes, int64_t(axis)))
      return;
  editAccess(access, [&](auto op) {
    op.getOffsetsMutable().assign(offsets);
    op.setAxes(axes);
    op.setSteps(steps);
  });
}

/// Whether `access` can do without `condition` in its mask, if need be by
/// taking a length.
bool SpanFormer::absorb(tile::AccessOpInterface access, Value condition) {
  auto broadcast = condition.getDefiningOp<tile::BroadcastOp>();
  auto compare = (broadcast ? broadcast.getSource() : condition)
                     .getDefiningOp<arith::CmpIOp>();
  std::optional<Line> line = compare ? getLine(compare.getLhs()) : std::nullopt,
                      limit = line ? getLine(compare.getRhs()) : std::nullopt;
  if (!line || !limit || line->axis < 0 || limit->axis >= 0)
    return false;
  int64_t capacity = tile::getShape(compare.getLhs())[line->axis];
  if (broadcast)
    line->axis = broadcast.getAxes()[line->axis];
  std::optional<unsigned> dim = access.getDimAlong(line->axis);
  if (!dim || capacity != tile::getShape(condition)[line->axis] ||
      !isEqualConstantIntOrValue(line->start, access.getOffsets()[*dim]) ||
      line->step != access.getSteps()[*dim])
    return false;

  if (compare.getPredicate() != arith::CmpIPredicate::slt)
    return compare.getPredicate() == arith::CmpIPredicate::sge &&
           isZero(limit->start);
  if (isEqualConstantIntOrValue(limit->start, access.getExtents()[*dim]))
    return true;
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (line->step != 1 || access.getLength(line->axis) ||
      (load && load.getOther()))
    return false;
  if (load)
    load.setZeroPadded(true);
  TileBuilder b(access);
  SmallVector<int64_t> axes(access.getLengthAxes());
  axes.push_back(line->axis);
  access.setLengthAxes(axes);
  access.getLengthsMutable().append(
      b.createOrFold<tile::LengthOp>(line->start, limit->start, capacity));
  return true;
}

/// What is left of `mask`, or null.
Value SpanFormer::simplifyMask(tile::AccessOpInterface access, Value mask,
                               int depth) {
  auto both = mask.getDefiningOp<arith::AndIOp>();
  if (!both || depth == 0)
    return absorb(access, mask) ? Value() : mask;
  Value left = simplifyMask(access, both.getLhs(), depth - 1),
        right = simplifyMask(access, both.getRhs(), depth - 1);
  if (!left || !right)
    return left ? left : right;
  return left == both.getLhs() && right == both.getRhs()
             ? mask
             : TileBuilder(access).bitAnd(left, right);
}

void SpanFormer::formLengths(tile::AccessOpInterface access) {
  if (auto load = dyn_cast<tile::LoadOp>(*access);
      load && load.getOther() && isZero(load.getOther()))
    load.getOtherMutable().clear();
  if (!access.getMask())
    return;
  Value rest = simplifyMask(access, access.getMask(), /*depth=*/4);
  editAccess(access, [&](auto op) {
    op.getMaskMutable().assign(rest ? ValueRange(rest) : ValueRange());
  });
}

namespace {
struct FormSpans : impl::FormSpansBase<FormSpans> {
  void runOnOperation() override {
    SpanFormer former;
    getOperation()->walk([&](tile::AccessOpInterface access) {
      if (access.isGather())
        former.formSpans(access);
      former.formLengths(access);
    });
  }
};
} // namespace
} // namespace tilec
