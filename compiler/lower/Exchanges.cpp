#include "compiler/lower/Exchanges.h"

#include "compiler/lower/SharedTile.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

static RingType getSide(Operation *op) {
  return RingType::get(op->getContext(),
                       llvm::to_vector_of<Type>(getExchangeBuffers(op)));
}

Value getMailboxBarrier(ThreadBuilder &b, Operation *op, Value side) {
  return b.add(b.add(b.getOwnedAddress(op), 2 * getSide(op).getStageBytes()),
               b.mul(side, kBarrierBytes));
}

void Exchanges::initializeMailboxes() {
  b.program.walk([&](Operation *op) {
    if (!hasMailbox(op))
      return;
    Value &variable = rounds[isa<AllocOp>(op) ? nullptr : op];
    if (!variable)
      LLVM::StoreOp::create(b, b.i32(0),
                            variable = b.createVariable(b.getI32Type()));
  });
}

Value Exchanges::takeSide(AllocOp buffer) {
  Value variable = rounds.lookup(nullptr),
        offset = LLVM::LoadOp::create(b, b.getI32Type(), variable);
  LLVM::StoreOp::create(b, b.bitXor(offset, getFootprint(buffer).bytes / 2),
                        variable);
  return b.add(b.getOwnedAddress(buffer), offset);
}

SmallVector<Fragment> Exchanges::exchange(Operation *op,
                                          ArrayRef<Fragment> totals,
                                          const Layout &from,
                                          const Layout &to) {
  RingType type = getSide(op);
  Value start = b.getOwnedAddress(op), round, barrier;
  if (Value variable = rounds.lookup(op)) {
    round = LLVM::LoadOp::create(b, b.getI32Type(), variable);
    LLVM::StoreOp::create(b, b.add(round, 1), variable);
    start = b.add(start, b.mul(b.bitAnd(round, 1), type.getStageBytes()));
    if (b.ctas > 1)
      barrier = getMailboxBarrier(b, op, b.bitAnd(round, 1));
  }

  SmallVector<SharedTile> buffers;
  int64_t bytes = 0;
  for (auto [index, fragment] : llvm::enumerate(totals)) {
    auto buffer = cast<BufferType>(type.getBuffers()[index]);
    buffers.push_back(
        {buffer, b.add(start, type.getBufferOffset(index)), barrier});
    buffers.back().write(gpu, fragment, from, buffer.getShape());
    bytes += buffer.getNumElements() * tile::getElementBytes(buffer);
  }
  if (barrier)
    gpu.awaitStores(barrier, bytes, round);
  else
    gpu.syncRole();
  auto all = llvm::map_to_vector(
      buffers, [&](SharedTile buffer) { return buffer.read(gpu, to); });
  // One lane sends the next total, which vouches for the whole warp's reads.
  if (barrier)
    gpu.syncWarp();
  return all;
}

} // namespace tilec::lower
