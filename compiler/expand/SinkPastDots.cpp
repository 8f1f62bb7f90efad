#include "compiler/expand/SinkPastDots.h"

#include "dialects/tilegpu/TileGPUOps.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

void sinkPastDots(Operation *op) {
  // Other buffers would live longer, and might no longer fit.
  auto read = dyn_cast<ReadOp>(op);
  auto await = read ? read.getBuffer().getDefiningOp<AwaitOp>() : nullptr;
  if (op->use_empty() || op->getNumOperands() == 0 ||
      (!await && !isMemoryEffectFree(op)))
    return;

  auto isUser = [&](Operation *other) {
    return llvm::any_of(op->getUsers(), [&](Operation *user) {
      return other->isAncestor(user);
    });
  };
  SmallVector<ReleaseOp> releases;
  bool passesDot = false;
  Operation *stop = op->getNextNode();
  for (; !isUser(stop); stop = stop->getNextNode()) {
    passesDot |= isa<MmaOp>(stop);
    if (!await)
      continue;
    auto release = dyn_cast<ReleaseOp>(stop);
    if (release && release.getRing() == await.getRing()) {
      releases.push_back(release);
      continue;
    }
    WalkResult meeting = stop->walk([&](Operation *inner) {
      return WalkResult(
          failure(llvm::is_contained(inner->getOperands(), await.getRing()) ||
                  (isa<WriteOp>(inner) &&
                   cast<WriteOp>(inner).getBuffer() == read.getBuffer())));
    });
    if (meeting.wasInterrupted())
      return;
  }
  if (!passesDot)
    return;
  op->moveBefore(stop);
  for (ReleaseOp release : releases)
    release->moveBefore(stop);
}

} // namespace tilec
