// A causal or windowed `where` compares positions, and in most tiles it is true
// throughout. Its corners tell, so such tiles branch round it.

#include "compiler/transforms/IndexBuilder.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SKIPIDLESELECTS
#include "compiler/transforms/Passes.h.inc"

/// A branch pays only for tiles of this many elements.
constexpr int64_t kLeastElements = 2048;
constexpr int kMaxDepth = 8;

namespace {

/// Every element of a tile lies from `least` up to `most`, in wrapping
/// arithmetic.
struct Corners {
  Value least, most;
};

class SelectSkipper {
public:
  explicit SelectSkipper(const IndexAnalysis &analysis)
      : analysis(analysis), indices(analysis) {}

  void skipIfIdle(arith::SelectOp select);

private:
  std::optional<Corners> getCorners(TileBuilder &b, Value tile);
  Value proveThroughout(TileBuilder &b, Value condition, bool outcome,
                        int depth);

  const IndexAnalysis &analysis;
  IndexBuilder indices;
};

} // namespace

std::optional<Corners> SelectSkipper::getCorners(TileBuilder &b, Value tile) {
  IndexFacts facts = analysis.get(tile);
  std::optional<IndexFacts::Reach> reach = facts.getReach(tile::getShape(tile));
  Value first = facts.hasAllSteps() ? indices.getFirst(tile) : nullptr;
  if (!reach || !first)
    return std::nullopt;
  Value least = b.add(first, -reach->below);
  return Corners{least, b.add(least, reach->below + reach->above)};
}

/// A scalar that is true only if every element of `condition` is `outcome`, or
/// null if there is no cheap one.
Value SelectSkipper::proveThroughout(TileBuilder &b, Value condition,
                                     bool outcome, int depth) {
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
  if (!compare ||
      !llvm::is_contained({slt, sle, sgt, sge}, compare.getPredicate()))
    return nullptr;
  std::optional<Corners> left = getCorners(b, compare.getLhs()),
                         right = getCorners(b, compare.getRhs());
  if (!left || !right)
    return nullptr;
  arith::CmpIPredicate predicate =
      outcome ? compare.getPredicate()
              : arith::invertPredicate(compare.getPredicate());
  Value holds = predicate == slt || predicate == sle
                    ? b.compare(predicate, left->most, right->least)
                    : b.compare(predicate, left->least, right->most);
  // A range that wraps has its extremes elsewhere.
  return b.bitAnd(holds, b.bitAnd(b.compare(sle, left->least, left->most),
                                  b.compare(sle, right->least, right->most)));
}

void SelectSkipper::skipIfIdle(arith::SelectOp select) {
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
  void runOnOperation() override {
    SelectSkipper skipper(getAnalysis<IndexAnalysis>());
    getOperation()->walk(
        [&](arith::SelectOp select) { skipper.skipIfIdle(select); });
  }
};
} // namespace
} // namespace tilec
