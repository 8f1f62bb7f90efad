// `x[start + arange(n)]` is written as a gather, and `mask=offsets < stop` as a
// mask, but they are a span and its length. As such they get vectors and bulk
// copies.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/IndexBuilder.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FORMSPANS
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kMaxStep = int64_t{1} << 20;

namespace {

/// A tile of `start + step * i[axis]`, in wrapping 64-bit arithmetic. If all
/// its elements are the same, `step` is 0 and `axis` is -1.
struct Line {
  Value start;
  int64_t step = 0, axis = -1;
};

class SpanFormer {
public:
  explicit SpanFormer(const IndexAnalysis &analysis)
      : analysis(analysis), indices(analysis) {}

  void formSpans(tile::AccessOpInterface access);
  void formLengths(tile::AccessOpInterface access);

private:
  std::optional<Line> getLine(Value tile);
  std::optional<Line> getLineWithin(Value tile, Value extent);
  bool absorb(tile::AccessOpInterface access, Value condition);
  Value simplifyMask(tile::AccessOpInterface access, Value mask, int depth);

  const IndexAnalysis &analysis;
  IndexBuilder indices;
};

} // namespace

/// For a tile of any width, whose own arithmetic may wrap sooner.
std::optional<Line> SpanFormer::getLine(Value tile) {
  IndexFacts facts = analysis.get(tile);
  Line line;
  for (auto [axis, known] : llvm::enumerate(facts.steps)) {
    int64_t step = known.value_or(-1);
    if (step == 0)
      continue;
    if (step < 0 || step > kMaxStep || line.axis >= 0)
      return std::nullopt;
    line = {nullptr, step, static_cast<int64_t>(axis)};
  }
  Value first = indices.getFirst(tile);
  if (!first)
    return std::nullopt;
  line.start = indices.extend(first, /*isSigned=*/true);
  return line;
}

/// Where `axis` of the source of `broadcast`, if there is one, ends up.
static int64_t follow(tile::BroadcastOp broadcast, int64_t axis) {
  return broadcast && axis >= 0 ? broadcast.getAxes()[axis] : axis;
}

/// A line that equals `tile`, read as signed, wherever either of them is below
/// `extent` and not negative.
///
/// A narrow tile that wraps is no line. But if the extent is at most half of
/// its type's range, the two differ only where both are outside.
std::optional<Line> SpanFormer::getLineWithin(Value tile, Value extent) {
  auto broadcast = tile.getDefiningOp<tile::BroadcastOp>();
  Value narrow = broadcast ? broadcast.getSource() : tile;
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(narrow.getDefiningOp()))
    narrow = narrow.getDefiningOp()->getOperand(0);
  IndexFacts facts = analysis.get(narrow);
  ArrayRef<int64_t> shape = tile::getShape(narrow);
  if (facts.getWidth() < 64 && facts.getReach(shape) &&
      analysis.get(extent).range.umax().isIntN(facts.getWidth() - 1))
    if (std::optional<Line> line = getLine(narrow))
      return Line{line->start, line->step, follow(broadcast, line->axis)};
  unsigned width = getElementTypeOrSelf(tile).getIntOrFloatBitWidth();
  if (width < 64 &&
      !analysis.get(tile).staysInBlock(tile::getShape(tile), width - 1))
    return std::nullopt;
  return getLine(tile);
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
  for (auto [offset, extent, axis, step] :
       llvm::zip_equal(offsets, access.getExtents(), axes, steps)) {
    if (!isa<RankedTensorType>(offset.getType()))
      continue;
    std::optional<Line> line = getLineWithin(offset, extent);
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

/// Whether `access` can see to it that its index in `dim`, a span, stands in
/// `relation` to `limit`.
static bool absorbBound(tile::AccessOpInterface access, size_t dim,
                        arith::CmpIPredicate relation, Value limit) {
  if (relation != arith::CmpIPredicate::slt)
    return relation == arith::CmpIPredicate::sge && isZero(limit);
  if (isEqualConstantIntOrValue(limit, access.getExtents()[dim]))
    return true;
  int64_t axis = access.getAxes()[dim];
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (access.getSteps()[dim] != 1 || access.getLength(axis) ||
      (load && load.getOther()))
    return false;
  if (load)
    load.setZeroPadded(true);
  TileBuilder b(access);
  SmallVector<int64_t> axes(access.getLengthAxes());
  axes.push_back(axis);
  access.setLengthAxes(axes);
  access.getLengthsMutable().append(b.createOrFold<tile::LengthOp>(
      access.getOffsets()[dim], limit, tile::getShape(access.getTile())[axis]));
  return true;
}

/// Whether `access` can do without `condition` in its mask, if need be by
/// taking a length.
bool SpanFormer::absorb(tile::AccessOpInterface access, Value condition) {
  auto broadcast = condition.getDefiningOp<tile::BroadcastOp>();
  auto compare = (broadcast ? broadcast.getSource() : condition)
                     .getDefiningOp<arith::CmpIOp>();
  std::optional<Line> limit =
      compare ? getLine(compare.getRhs()) : std::nullopt;
  if (!limit || limit->axis >= 0)
    return false;
  for (auto [dim, axis] : llvm::enumerate(access.getAxes())) {
    std::optional<Line> line =
        getLineWithin(compare.getLhs(), access.getExtents()[dim]);
    if (line && axis >= 0 && follow(broadcast, line->axis) == axis &&
        isEqualConstantIntOrValue(line->start, access.getOffsets()[dim]) &&
        line->step == access.getSteps()[dim])
      return absorbBound(access, dim, compare.getPredicate(), limit->start);
  }
  return false;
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
    SpanFormer former(getAnalysis<IndexAnalysis>());
    getOperation()->walk([&](tile::AccessOpInterface access) {
      if (access.isGather())
        former.formSpans(access);
      former.formLengths(access);
    });
  }
};
} // namespace
} // namespace tilec
