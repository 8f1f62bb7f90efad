// A causal or windowed `where` compares positions, and in most tiles it is true
// throughout. Its corners tell, so such tiles branch round it.

#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SKIPIDLESELECTS
#include "compiler/transforms/Passes.h.inc"

namespace {
/// Every element of a tile is `least` plus something from 0 to `spread`, in
/// wrapping arithmetic.
struct Range {
  Value least;
  int64_t spread;
};
} // namespace

/// A branch pays only for tiles of this many elements.
constexpr int64_t kLeastElements = 2048;
constexpr int kMaxDepth = 8;

static std::optional<Range> getRange(TileBuilder &b, Value value, int depth) {
  APInt constant;
  if (!isa<RankedTensorType>(value.getType()))
    return Range{value, 0};
  if (matchPattern(value, m_ConstantInt(&constant)))
    return Range{b.i64(constant.getSExtValue()), 0};
  Operation *op = value.getDefiningOp();
  if (isa_and_present<tile::IotaOp>(op))
    return Range{b.i64(0), tile::getShape(value).front() - 1};
  if (depth == 0 || !isa_and_present<tile::BroadcastOp, tile::PermuteOp,
                                     arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<Range> left = getRange(b, op->getOperand(0), depth - 1);
  if (!left || op->getNumOperands() == 1)
    return left;
  std::optional<Range> right = getRange(b, op->getOperand(1), depth - 1);
  if (!right)
    return std::nullopt;
  return Range{isa<arith::AddIOp>(op)
                   ? b.add(left->least, right->least)
                   : b.sub(left->least, b.add(right->least, right->spread)),
               left->spread + right->spread};
}

/// A scalar that is true only if every element of `condition` is `outcome`, or
/// null if there is no cheap one.
static Value proveThroughout(TileBuilder &b, Value condition, bool outcome,
                             int depth) {
  Operation *op = condition.getDefiningOp();
  if (!op || depth == 0)
    return nullptr;
  if (isa<tile::BroadcastOp, tile::PermuteOp>(op))
    return proveThroughout(b, op->getOperand(0), outcome, depth - 1);
  if (isa<arith::AndIOp, arith::OrIOp>(op)) {
    Value left = proveThroughout(b, op->getOperand(0), outcome, depth - 1);
    Value right =
        left ? proveThroughout(b, op->getOperand(1), outcome, depth - 1)
             : nullptr;
    if (!right)
      return nullptr;
    return isa<arith::AndIOp>(op) == outcome ? b.bitAnd(left, right)
                                             : b.bitOr(left, right);
  }

  using enum arith::CmpIPredicate;
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare || !getElementTypeOrSelf(compare.getLhs()).isInteger(64) ||
      !llvm::is_contained({slt, sle, sgt, sge}, compare.getPredicate()))
    return nullptr;
  std::optional<Range> left = getRange(b, compare.getLhs(), kMaxDepth);
  std::optional<Range> right = getRange(b, compare.getRhs(), kMaxDepth);
  if (!left || !right)
    return nullptr;
  arith::CmpIPredicate predicate =
      outcome ? compare.getPredicate()
              : arith::invertPredicate(compare.getPredicate());
  Value leftMost = b.add(left->least, left->spread),
        rightMost = b.add(right->least, right->spread);
  Value holds = predicate == slt || predicate == sle
                    ? b.compare(predicate, leftMost, right->least)
                    : b.compare(predicate, left->least, rightMost);
  // A range that wraps has its extremes elsewhere.
  return b.bitAnd(holds, b.bitAnd(b.compare(sle, left->least, leftMost),
                                  b.compare(sle, right->least, rightMost)));
}

static void skipIfIdle(arith::SelectOp select) {
  // The constant side is the fill, and so the rare one.
  bool usual = matchPattern(select.getFalseValue(), m_Constant());
  if (llvm::product_of(tile::getShape(select.getCondition())) <
          kLeastElements ||
      usual == matchPattern(select.getTrueValue(), m_Constant()))
    return;
  TileBuilder b(select);
  Value isIdle = proveThroughout(b, select.getCondition(), usual, kMaxDepth);
  if (!isIdle)
    return;
  auto branch =
      scf::IfOp::create(b, select.getType(), isIdle, /*withElseRegion=*/true);
  select->replaceAllUsesWith(branch);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b,
                       usual ? select.getTrueValue() : select.getFalseValue());
  select->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  b.setInsertionPointAfter(select);
  scf::YieldOp::create(b, select.getResult());
}

namespace {
struct SkipIdleSelects : impl::SkipIdleSelectsBase<SkipIdleSelects> {
  void runOnOperation() override { getOperation()->walk(skipIfIdle); }
};
} // namespace
} // namespace tilec
