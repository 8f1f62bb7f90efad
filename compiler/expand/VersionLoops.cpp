// Masks matter only in ragged iterations, and a causal `where` only in diagonal
// ones, so each has a branch round it. But branches cut a loop's body into
// pieces that the assembler schedules apart, and cost registers. So tests at
// the top pick among whole bodies: a ragged one, a diagonal one, and the usual
// one, with no branch.

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_VERSIONLOOPS
#include "compiler/expand/Passes.h.inc"

/// The side of `branch` that does nothing, if one does: true for the first.
static std::optional<bool> getIdleSide(scf::IfOp branch) {
  auto isIdle = [](Block *side) {
    return !side || side->without_terminator().empty();
  };
  if (isIdle(branch.thenBlock()) == isIdle(branch.elseBlock()))
    return std::nullopt;
  return isIdle(branch.thenBlock());
}

/// The scalars that say whether `op` has anything to do; none if it always has.
static ValueRange getDeciders(Operation *op) {
  if (auto mask = dyn_cast<tile::MaskOp>(op))
    return mask.getLengths();
  auto branch = dyn_cast<scf::IfOp>(op);
  return branch && getIdleSide(branch) ? op->getOperands() : ValueRange();
}

static Value testIdle(TileBuilder &b, Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return b.eq(branch.getCondition(), int64_t{getIdleSide(branch) == true});
  auto mask = cast<tile::MaskOp>(op);
  Value isIdle = b.boolean(true);
  for (auto [axis, length] :
       llvm::zip_equal(mask.getLengthAxes(), mask.getLengths()))
    isIdle =
        b.bitAnd(isIdle, b.sgt(length, mask.getType().getDimSize(axis) - 1));
  return isIdle;
}

static ValueRange getIdleResults(Operation *op) {
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch)
    return op->getOperands().take_front();
  if (op->getNumResults() == 0)
    return {};
  return (getIdleSide(branch) == true ? branch.thenYield() : branch.elseYield())
      .getOperands();
}

/// Issuers would have to pick the same version of `body`.
static bool issuersKnow(ValueRange deciders, Block *body) {
  auto program = body->getParent()->getParentOfType<ProgramOp>();
  if (!program || program.getPlan().getRoles().getIssuerWarps() == 0)
    return true;
  ScalarSlice slice(program);
  slice.add(deciders);
  return slice.canRunAhead();
}

/// Gives `body` a version without those of its rare ops that `isCandidate`
/// picks, and returns the block that now holds that version.
static Block *versionBody(Block *body,
                          function_ref<bool(Operation *)> isCandidate) {
  // Scalar arithmetic can all be done first.
  SetVector<Operation *> scalars, rare;
  SmallVector<Operation *> rest;
  auto isKnownFirst = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return !source || source->getBlock() != body || scalars.contains(source);
  };
  for (Operation &op : body->without_terminator()) {
    if (isScalarArithmetic(&op) &&
        llvm::all_of(op.getOperands(), isKnownFirst)) {
      scalars.insert(&op);
      continue;
    }
    rest.push_back(&op);
    ValueRange deciders = getDeciders(&op);
    if (isCandidate(&op) && !deciders.empty() &&
        llvm::all_of(deciders, isKnownFirst) && issuersKnow(deciders, body))
      rare.insert(&op);
  }
  // A branch that gives nothing stands in no arithmetic's way.
  if (llvm::all_of(rare, [](Operation *op) { return op->use_empty(); }))
    return body;

  Operation *yield = body->getTerminator();
  TileBuilder b(yield);
  Value isUsual = b.boolean(true);
  for (Operation *op : rare)
    isUsual = b.bitAnd(isUsual, testIdle(b, op));
  auto versions =
      scf::IfOp::create(b, yield->getOperandTypes(), isUsual,
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  b.setInsertionPointToStart(versions.thenBlock());
  IRMapping usual;
  for (Operation *op : rest) {
    if (!rare.contains(op)) {
      b.clone(*op, usual);
      continue;
    }
    for (auto [result, same] :
         llvm::zip_equal(op->getResults(), getIdleResults(op)))
      usual.map(result, usual.lookupOrDefault(same));
  }
  b.clone(*yield, usual);
  for (Operation *op : rest)
    op->moveBefore(versions.elseBlock(), versions.elseBlock()->end());
  b.setInsertionPointToEnd(versions.elseBlock());
  b.clone(*yield);
  yield->setOperands(versions.getResults());
  return versions.thenBlock();
}

/// Whether a mask's branch would stand between the loads of `block` and a
/// reduction that all the warps wait for.
static bool reducesMasked(Block *block) {
  constexpr int64_t kLongTile = 2048;
  auto reducesRows = [](Operation *op) {
    auto reduce = dyn_cast<tile::ReduceOp>(op);
    return reduce &&
           reduce.getAxis() + 1 == tile::getShape(op->getOperand(0)).size();
  };
  return llvm::any_of(block->getOps<tile::MaskOp>(), [&](tile::MaskOp mask) {
    return mask.getType().getNumElements() >= kLongTile &&
           llvm::count_if(getDependents(mask, block), reducesRows) > 1;
  });
}

/// Whether `block` is where a loop with dots, or with a chain of reductions,
/// spends its time.
static bool isHot(Block *block) {
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  auto mmas = block->getOps<MmaOp>();
  auto hasStage = [&](int64_t stage) {
    return llvm::any_of(
        mmas, [&](MmaOp mma) { return mma.getPlan().getStage() == stage; });
  };
  if (!loop)
    return hasStage(0) && hasStage(1) && getLoopRound(block) &&
           !getLoopPlan(getLoopRound(block)).getItems();
  return !getLoopPlan(loop).getItems() &&
         (!mmas.empty() || reducesMasked(block)) &&
         !block
              ->walk(
                  [](LoopLikeOpInterface) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

static void versionLoop(Block *body) {
  // A branch that gives nothing clears a ragged tile's buffer.
  Block *whole = versionBody(body, [](Operation *op) {
    return isa<tile::MaskOp>(op) || op->getNumResults() == 0;
  });
  versionBody(whole, llvm::IsaPred<scf::IfOp>);
}

/// A mask's own branch would copy a tile that lives on. If only a reduction
/// needs the copy, the branch goes round both.
static void versionReduction(tile::ReduceOp reduce) {
  auto mask = reduce.getSources().front().getDefiningOp<tile::MaskOp>();
  if (!mask || !mask->hasOneUse() || mask.getSource().hasOneUse() ||
      reduce->getBlock()->getOps<MmaOp>().empty())
    return;
  TileBuilder b(reduce);
  auto versions =
      scf::IfOp::create(b, reduce.getResultTypes(), testIdle(b, mask),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  reduce->replaceAllUsesWith(versions);
  b.setInsertionPointToEnd(versions.thenBlock());
  Operation *usual = b.clone(*reduce);
  usual->setOperand(0, mask.getSource());
  scf::YieldOp::create(b, usual->getResults());
  b.setInsertionPointToEnd(versions.elseBlock());
  auto yield = scf::YieldOp::create(b, reduce.getResults());
  mask->moveBefore(yield);
  reduce->moveBefore(yield);
}

namespace {
struct VersionLoops : impl::VersionLoopsBase<VersionLoops> {
  void runOnOperation() override {
    SmallVector<Block *> hot;
    getOperation()->walk([&](Block *block) {
      if (isHot(block))
        hot.push_back(block);
    });
    llvm::for_each(hot, versionLoop);
    getOperation()->walk(versionReduction);
  }
};
} // namespace
} // namespace tilec
