// How warps trade the totals of a reduction or scan. Without a mailbox they
// write, meet at a barrier and read, and another barrier must keep the next
// write away from those reads. A mailbox has two sides that are used in turn,
// and needs none. In a cluster each side has an mbarrier that counts the bytes
// as they arrive, so that CTAs never wait for each other's global stores.

#include "compiler/targets/nvidia/Lowering.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

static RingType getSide(Operation *op) {
  return RingType::get(op->getContext(),
                       llvm::to_vector_of<Type>(getExchangeBuffers(op)));
}

static Value getBarrier(Lowering &b, Operation *op, Value side) {
  return b.add(b.add(b.getOwnedAddress(op), 2 * getSide(op).getStageBytes()),
               b.mul(side, kBarrierBytes));
}

static Value isFirstInCta(ThreadBuilder &b) {
  return b.eq(NVVM::ThreadIdXOp::create(b, b.getI32Type()), 0);
}

void Lowering::initializeMailboxes() {
  program.walk([&](Operation *op) {
    if (hasMailbox(op))
      LLVM::StoreOp::create(*this, i32(0),
                            rounds[op] = createVariable(getI32Type()));
  });
  if (ctas == 1)
    return;
  ifThen(isFirstInCta(*this), [&] {
    for (Operation *op : llvm::make_first_range(rounds))
      for (int64_t side : {0, 1})
        ptx("mbarrier.init.shared.b64 [$0], 1;",
            getBarrier(*this, op, i32(side)));
    ptx("fence.mbarrier_init.release.cluster;");
  });
  // Nothing may be sent to a CTA that has not started.
  ptx("barrier.cluster.arrive.relaxed;");
  ptx("barrier.cluster.wait;");
}

SmallVector<Fragment> Lowering::exchange(Operation *op,
                                         ArrayRef<Fragment> totals,
                                         const Layout &from, const Layout &to) {
  RingType type = getSide(op);
  Value start = getOwnedAddress(op), round, barrier;
  if (Value variable = rounds.lookup(op)) {
    round = LLVM::LoadOp::create(*this, getI32Type(), variable);
    LLVM::StoreOp::create(*this, add(round, 1), variable);
    start = add(start, mul(bitAnd(round, 1), type.getStageBytes()));
    if (ctas > 1)
      barrier = getBarrier(*this, op, bitAnd(round, 1));
  }

  SmallVector<SharedTile> buffers;
  int64_t bytes = 0;
  for (auto [index, fragment] : llvm::enumerate(totals)) {
    auto buffer = cast<BufferType>(type.getBuffers()[index]);
    buffers.push_back(
        {buffer, add(start, type.getBufferOffset(index)), barrier});
    buffers.back().write(*this, fragment, from, buffer.getShape());
    bytes += buffer.getNumElements() * tile::getElementBytes(buffer);
  }
  if (barrier) {
    ptx(llvm::formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};",
                      bytes),
        barrier, {}, isFirstInCta(*this));
    awaitPhase(barrier, bitAnd(shr(round, 1), 1));
  } else {
    syncRole();
  }
  auto all = llvm::map_to_vector(
      buffers, [&](SharedTile buffer) { return buffer.read(*this, to); });
  // One lane sends the next total, which vouches for the whole warp's reads.
  if (barrier)
    syncWarp();
  return all;
}

} // namespace tilec::nvidia
