// Groups of warps that issue their MMAs together also finish together, and then
// all leave the matrix unit idle at once. Ping-pong staggers them, so that one
// does its arithmetic while another's MMAs run.

#include "compiler/expand/Passes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_PINGPONG
#include "compiler/expand/Passes.h.inc"

/// Whether `op` never waits for a group that is waiting for its turn. An
/// await needs only releases that all have made before the turn.
static bool fitsInTurn(Operation *op) {
  return isa<AwaitOp, MmaAsyncOp, MmaStartOp, ProxyFenceOp>(op) ||
         (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

static void insertTurns(Block *block) {
  for (Operation *op = &block->front(); op; op = op->getNextNode()) {
    if (!isa<MmaAsyncOp>(op))
      continue;
    OpBuilder b(op);
    TakeTurnOp::create(b, op->getLoc());
    for (Operation *next = op; next && fitsInTurn(next);
         next = next->getNextNode())
      op = isa<MmaAsyncOp>(next) ? next : op;
    b.setInsertionPointAfter(op);
    PassTurnOp::create(b, op->getLoc());
  }
}

namespace {
struct PingPong : impl::PingPongBase<PingPong> {
  void runOnOperation() override {
    getOperation()->walk([](ProgramOp program) {
      if (!program.getPlan().getPingPong())
        return;
      SetVector<Block *> blocks;
      program.walk([&](MmaAsyncOp mma) {
        if (!getLoopPlan(mma->getParentOfType<LoopLikeOpInterface>())
                 .getItems())
          blocks.insert(mma->getBlock());
      });
      llvm::for_each(blocks, insertTurns);
    });
  }
};
} // namespace
} // namespace tilec
