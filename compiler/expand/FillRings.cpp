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

/// Whether `copy` lies past its tensor's end once `loop` has ended.
static bool endsWithLoop(CopyOp copy, scf::ForOp loop) {
  return llvm::any_of(
      llvm::zip_equal(copy.getOffsets(), copy.getExtents()), [&](auto dim) {
        return dim == std::tuple(loop.getInductionVar(), loop.getUpperBound());
      });
}

/// Repeats the fills of `loop` for the iteration at `counter`. Waits count
/// copies, so those past the end run too, but read nothing.
static void fill(TileBuilder &b, scf::ForOp loop, ArrayRef<Operation *> steps,
                 Value counter) {
  IRMapping copies;
  copies.map(loop.getInductionVar(), counter);
  for (Operation *op : steps) {
    auto copy = dyn_cast<CopyOp>(b.clone(*op, copies));
    if (!copy || endsWithLoop(cast<CopyOp>(op), loop))
      continue;
    TileBuilder before(copy);
    OpOperand &extent = *copy.getExtentsMutable().begin();
    extent.set(before.select(before.slt(counter, loop.getUpperBound()),
                             extent.get(), 0));
  }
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
  SmallVector<Operation *> fills;
  SetVector<Operation *> steps;
  int64_t distance = std::numeric_limits<int64_t>::max(), bytes = 0;
  for (Operation &op : llvm::make_filter_range(*loop.getBody(), isFill)) {
    fills.push_back(&op);
    if (auto copy = dyn_cast<CopyOp>(op)) {
      bytes += copy.getTile().getType().getBytes();
      auto isGiven = [&](Value value) {
        return value == loop.getInductionVar() || value == copy.getTile() ||
               loop.isDefinedOutsideOfLoop(value);
      };
      // Dealing out the items may have made its divisions longer.
      steps.insert_range(findArithmetic(copy->getOperands(), isGiven,
                                        std::numeric_limits<int>::max())
                             .value_or(SetVector<Operation *>()));
    } else {
      distance =
          std::min(distance, getRing(&op).getMinStagesAttr().getInt() - 1);
    }
    steps.insert(&op);
  }
  if (fills.empty())
    return;
  bool staggers = pingPong && canStagger(loop);
  TileBuilder b(loop);
  auto awaitOldest = [&] { CopyWaitOp::create(b, (distance - 1) * bytes); };
  auto fillAfter = [&](Value counter, int64_t iterations) {
    fill(b, loop, steps.getArrayRef(),
         b.add(counter, b.mul(loop.getStep(), iterations)));
  };

  // Some warp may still be reading what an earlier loop left.
  BarrierOp::create(b);
  for (int64_t iteration : llvm::seq(distance))
    fillAfter(loop.getLowerBound(), iteration);
  if (!staggers)
    b.setInsertionPointToStart(loop.getBody());
  awaitOldest();
  BarrierOp::create(b);
  if (staggers) {
    StaggerOp::create(b);
    b.setInsertionPointToStart(loop.getBody());
  }
  fillAfter(loop.getInductionVar(), distance);
  if (staggers)
    awaitOldest();

  b.setInsertionPointAfter(loop);
  if (staggers)
    StaggerOp::create(b, /*end=*/true);
  CopyWaitOp::create(b, 0);
  for (AwaitOp await : loop.getOps<AwaitOp>()) {
    for (int64_t left = distance; left > 0; --left) {
      b.clone(*await);
      ReleaseOp::create(b, await.getRing(), /*condition=*/Value());
    }
  }
  for (Operation *op : llvm::reverse(fills))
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
