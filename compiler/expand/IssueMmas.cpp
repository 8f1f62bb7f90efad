#include "compiler/analysis/Accesses.h"
#include "compiler/expand/EmptyLoops.h"
#include "compiler/expand/OverlapInBlock.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_ISSUEMMAS
#include "compiler/expand/Passes.h.inc"

namespace {
/// A loop's MMAs, which can all stay in flight while the next iteration's are
/// issued.
struct OverlapPlan {
  /// For each accumulator's place among the carried values, its MMAs in order.
  llvm::MapVector<unsigned, SmallVector<MmaOp>> chains;
  /// The stages that they read, which must be held one iteration longer.
  SetVector<ReleaseOp> releases;
  int64_t groups = 0;
};
} // namespace

/// Checks that `operand` can outlive its iteration, and notes what that takes.
static LogicalResult holdOperand(Value operand, scf::ForOp loop,
                                 OverlapPlan &plan) {
  if (!isa<BufferType>(operand.getType()))
    return failure();
  if (loop.isDefinedOutsideOfLoop(operand))
    return success();
  auto await = operand.getDefiningOp<AwaitOp>();
  if (!await || getRing(await).getStages() < 2)
    return failure();
  for (ReleaseOp release : loop.getOps<ReleaseOp>())
    if (release.getRing() == await.getRing())
      plan.releases.insert(release);
  return success();
}

/// None unless the schedule wants that, and layouts have left it possible.
static std::optional<OverlapPlan> planOverlap(scf::ForOp loop) {
  OverlapPlan plan;
  for (auto [index, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
    SmallVector<MmaOp> chain;
    Value sum = carried;
    while (sum.hasOneUse()) {
      auto mma = dyn_cast<MmaOp>(*sum.user_begin());
      if (!mma || !mma.getPlan().getInFlight() || mma->getParentOp() != loop ||
          failed(holdOperand(mma.getA(), loop, plan)) ||
          failed(holdOperand(mma.getB(), loop, plan)))
        break;
      chain.push_back(mma);
      sum = mma;
    }
    if (!chain.empty() && sum.hasOneUse() &&
        loop.getYieldedValues()[index] == sum) {
      plan.groups += std::ssize(chain);
      plan.chains[index] = chain;
    }
  }
  // Any other MMA's wait would cover these too.
  int64_t all = 0;
  loop.walk(
      [&](Operation *op) { all += isa<MmaAsyncOp>(op) || isAsynchronous(op); });
  if (plan.groups == 0 || plan.groups != all)
    return std::nullopt;
  return plan;
}

/// Each iteration issues its MMAs, waits for those of the one before, and then
/// releases that one's stages. Makes no choices and cannot fail.
static void applyOverlap(scf::ForOp loop, const OverlapPlan &plan) {
  // An empty loop has nothing to wait for or release. An assembler may also
  // need that no path leads from an accumulator's first value to the wait
  // without an MMA.
  guardAgainstEmpty(loop);
  TileBuilder b(loop);
  b.setInsertionPointToStart(loop.getBody());
  Value isLater = b.ne(loop.getInductionVar(), loop.getLowerBound());
  SmallVector<Value> pending;
  for (const auto &[index, chain] : plan.chains) {
    OpOperand &initial = loop.getInitArgsMutable()[index];
    bool fromZero = isZero(initial.get());
    b.setInsertionPoint(loop);
    initial.set(startAccumulator(b, initial.get()));
    loop.getRegionIterArg(index).setType(initial.get().getType());
    loop.getResult(index).setType(initial.get().getType());
    pending.push_back(loop.getResult(index));
    Value sum = loop.getRegionIterArg(index);
    for (MmaOp mma : chain) {
      b.setInsertionPoint(mma);
      sum = issue(b, mma, sum,
                  std::exchange(fromZero, false) ? isLater : b.boolean(true));
      mma->replaceAllUsesWith(ValueRange(sum));
      mma.erase();
    }
  }

  b.setInsertionPoint(loop.getBody()->getTerminator());
  MmaWaitOp::create(b, ValueRange(), plan.groups);
  for (ReleaseOp release : plan.releases)
    ReleaseOp::create(b, release.getRing(), isLater);

  b.setInsertionPointAfter(loop);
  auto drain = MmaWaitOp::create(b, pending, /*keep=*/0);

  for (ReleaseOp release : plan.releases)
    release->moveBefore(loop->getBlock(), loop->getBlock()->end());
  SmallVector<Value> results(loop.getResults());
  for (auto [chain, tile] : llvm::zip_equal(plan.chains, drain.getTiles()))
    results[chain.first] = tile;
  scf::YieldOp::create(b, results);
}

namespace {
struct IssueMmas : impl::IssueMmasBase<IssueMmas> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      if (std::optional<OverlapPlan> plan = planOverlap(loop))
        applyOverlap(loop, *plan);
    });
    getOperation()->walk(overlapInBlocks);
  }
};
} // namespace
} // namespace tilec
