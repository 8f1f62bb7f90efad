// Without a producer, a loop fills its own rings, all but one stage ahead. One
// barrier in each iteration says both that its stage has landed, and that all
// have finished with the one before, which the next copies then refill:
//
//   copy 0, 1                    copy 0, 1; wait for 0; barrier; stagger
//   for i:                       for i:
//     wait for i; barrier          copy i + 2; wait for i + 1
//     copy i + 2                   use i, whose MMA has the barriers
//     use i                      end the stagger
//
// In the ping-pong on the right, a stage must land before the barrier that the
// half in front passes last.

#include "compiler/analysis/ScalarSlice.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FILLRINGS
#include "compiler/expand/Passes.h.inc"

static bool isFill(Operation &op) {
  return isa<AcquireOp, CopyOp, PublishOp>(op);
}

namespace {
/// A loop's acquire, copies and publish on one ring, each after its arithmetic.
struct Fill {
  SetVector<Operation *> steps;
  /// The iterations by which it runs ahead.
  int64_t distance;
  int64_t bytes = 0;
};
} // namespace

/// The nearest first, so that a wait for it leaves the others in flight.
static SmallVector<Fill> listFills(scf::ForOp loop) {
  SmallVector<Fill> fills;
  for (Operation &op : llvm::make_filter_range(*loop.getBody(), isFill)) {
    if (isa<AcquireOp>(op))
      fills.push_back({{}, getRing(&op).getStagesAttr().getInt() - 1});
    if (auto copy = dyn_cast<CopyOp>(op)) {
      fills.back().bytes += copy.getTile().getType().getBytes();
      auto isGiven = [&](Value value) {
        return value == loop.getInductionVar() || value == copy.getTile() ||
               loop.isDefinedOutsideOfLoop(value);
      };
      // Dealing out the items may have made its divisions longer.
      fills.back().steps.insert_range(
          findArithmetic(copy->getOperands(), isGiven,
                         std::numeric_limits<int>::max())
              .value_or(SetVector<Operation *>()));
    }
    fills.back().steps.insert(&op);
  }
  std::ranges::stable_sort(fills, {}, &Fill::distance);
  return fills;
}

/// Whether all that `loop` does is one MMA, with operands from its rings.
static bool canStagger(scf::ForOp loop) {
  auto mmas = loop.getOps<MmaOp>();
  return llvm::hasSingleElement(mmas) &&
         llvm::all_of(
             (*mmas.begin())->getOperands().take_front(2),
             [](Value operand) { return operand.getDefiningOp<AwaitOp>(); }) &&
         llvm::all_of(loop.getBody()->without_terminator(), [](Operation &op) {
           return isFill(op) || isScalarArithmetic(&op) ||
                  isa<AwaitOp, MmaOp, ReleaseOp>(op);
         });
}

static void fillRings(scf::ForOp loop, bool pingPong) {
  SmallVector<Fill> fills = listFills(loop);
  if (fills.empty())
    return;
  auto originals = llvm::to_vector(llvm::make_pointer_range(
      llvm::make_filter_range(*loop.getBody(), isFill)));
  bool staggers = pingPong && canStagger(loop);
  TileBuilder b(loop);
  auto awaitOldest = [&] {
    int64_t nearest = fills.front().distance, keep = 0;
    for (const Fill &fill : fills)
      keep += fill.bytes * (nearest - (fill.distance == nearest));
    CopyWaitOp::create(b, keep);
  };
  // As iteration `round` after `counter` would. Waits count copies, so those
  // past the loop's end run too.
  auto startFills = [&](Value counter, int64_t round) {
    for (const Fill &fill : fills) {
      if (round + fill.distance < 0)
        continue;
      IRMapping copies;
      copies.map(loop.getInductionVar(),
                 b.add(counter, b.mul(loop.getStep(), round + fill.distance)));
      for (Operation *op : fill.steps)
        b.clone(*op, copies);
    }
  };

  for (int64_t round = -fills.back().distance; round < 0; ++round)
    startFills(loop.getLowerBound(), round);
  if (!staggers)
    b.setInsertionPointToStart(loop.getBody());
  awaitOldest();
  BarrierOp::create(b);
  if (staggers) {
    StaggerOp::create(b);
    b.setInsertionPointToStart(loop.getBody());
  }
  startFills(loop.getInductionVar(), 0);
  if (staggers)
    awaitOldest();

  b.setInsertionPointAfter(loop);
  if (staggers)
    StaggerOp::create(b, /*end=*/true);
  // A slow warp may still be reading the last stage. An empty fill goes past
  // it, so that the ring's next copies take the stages of those past the end,
  // which nothing reads.
  for (Operation *op : originals)
    if (!isa<CopyOp>(op))
      b.clone(*op);
  for (AwaitOp await : loop.getOps<AwaitOp>()) {
    for (uint64_t left = getRing(await).getStages(); left > 0; --left) {
      b.clone(*await);
      ReleaseOp::create(b, await.getRing(), /*condition=*/Value());
    }
  }
  for (Operation *op : llvm::reverse(originals))
    op->erase();
}

namespace {
struct FillRings : impl::FillRingsBase<FillRings> {
  void runOnOperation() override {
    getOperation()->walk([](ProgramOp program) {
      if (program.getPlan().getProducerWarps() > 0)
        return;
      // A prologue's fills would otherwise be taken for those of the loop round
      // it.
      SmallVector<scf::ForOp> loops;
      program.walk<WalkOrder::PreOrder>(
          [&](scf::ForOp loop) { loops.push_back(loop); });
      for (scf::ForOp loop : loops)
        fillRings(loop, program.getPlan().getPingPong());
    });
  }
};
} // namespace
} // namespace tilec
