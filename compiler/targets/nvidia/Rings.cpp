// Each stage has two mbarriers. `full` flips when its copies have landed, and
// `empty` when every warp that reads it, in every CTA that it feeds, is done.
// In a pair, the bytes of both CTAs count on the `full` of the one that issues.

#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

namespace {
enum class Side : uint8_t { Full, Empty };
} // namespace

static Value getBarrier(ThreadBuilder &b, RingOp ring, Side side, Value stage) {
  int64_t first = ring.getBarrierOffset() +
                  (side == Side::Empty ? ring.getStages() * kBarrierBytes : 0);
  return b.add(b.add(b.sharedBase, first), b.mul(stage, kBarrierBytes));
}

/// Whether `role` gives stages of `ring` back.
static bool releases(Region &role, RingOp ring) {
  return llvm::any_of(ring->getUsers(), [&](Operation *user) {
    return isa<ReleaseOp>(user) && role.isAncestor(user->getParentRegion());
  });
}

bool PtxEmitter::isPaired(RingOp ring) {
  return b.plan.getPaired() && releases(roles.getIssuer(), ring);
}

Value PtxEmitter::getInFirstCta(Value address) {
  return purePtx(b, "mapa.shared::cluster.u32 $0, $1, 0;", b.getI32Type(),
                 address);
}

void PtxEmitter::initializeRings() {
  for (RingOp ring : b.program.getOps<RingOp>()) {
    int64_t fillers =
        ring.getBy().isBulk() ? 1 : b.plan.getProducerWarps() * kWarpLanes;
    int64_t readers =
        releases(roles.getIssuer(), ring) ? roles.getIssuersAttr().getInt() : 0;
    if (readers == 0 || releases(roles.getConsumer(), ring))
      readers += b.warps;
    readers *= ring.getMulticast() ? b.plan.getCluster() : 1;
    for (auto [side, count] :
         {std::pair(Side::Full, fillers), {Side::Empty, readers}})
      for (int64_t stage : llvm::seq(ring.getStagesAttr().getInt()))
        ptx(b, llvm::formatv("mbarrier.init.shared.b64 [$0], {0};", count),
            getBarrier(b, ring, side, b.i32(stage)));
  }
}

static void bindBuffers(ThreadBuilder &b, Operation *op, Value stage) {
  RingOp ring = getRing(op);
  Value start = b.add(b.getOwnedAddress(ring),
                      b.mul(stage, ring.getType().getStageBytes()));
  for (OpResult buffer : op->getResults())
    b.set(buffer, {b.add(start, ring.getType().getBufferOffset(
                                    buffer.getResultNumber()))});
}

void PtxEmitter::lower(AcquireOp op) {
  RingOp ring = getRing(op);
  bindBuffers(b, op, cursors[ring].getNext(b));
  auto [stage, parity] = cursors[ring].take(b);
  Value full = getBarrier(b, ring, Side::Full, stage);
  int64_t bytes = 0;
  for (Value buffer : op.getBuffers()) {
    auto type = cast<BufferType>(buffer.getType());
    bytes += type.getSlabCount() * type.getRowCount() * type.getRowBytes();
    b.set(buffer,
          {b.getScalar(buffer), isPaired(ring) ? getInFirstCta(full) : full});
  }
  bool byTma = ring.getBy().isBulk();
  b.ifThen(byTma ? isLeader : b.boolean(true), [&] {
    // The opposite parity lets the first lap through at once.
    awaitPhase(getBarrier(b, ring, Side::Empty, stage), b.bitXor(parity, 1));
    if (byTma)
      ptx(b,
          llvm::formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};",
                        isPaired(ring) ? 2 * bytes : bytes),
          full, {},
          isPaired(ring) ? b.bitAnd(elect(), b.eq(b.rank, 0)) : elect());
  });
}

void PtxEmitter::lower(PublishOp op) {
  // The producer releases nothing, so it can give its stages back here.
  RingOp ring = getRing(op);
  Value full = getBarrier(b, ring, Side::Full, cursors[ring].getOldest(b));
  cursors[ring].giveBack(b);
  if (isa<CpAsyncAttr>(ring.getBy()))
    ptx(b, "cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", full);
  else if (isa<ThreadsAttr>(ring.getBy()))
    ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", full);
}

void PtxEmitter::lower(AwaitOp op) {
  RingOp ring = getRing(op);
  if (op.getAgain())
    return bindBuffers(b, op, cursors[ring].getOldest(b));
  bindBuffers(b, op, cursors[ring].getNext(b));
  auto [stage, parity] = cursors[ring].take(b);
  awaitPhase(getBarrier(b, ring, Side::Full, stage), parity);
}

/// Whether any lane reads a stage of `ring` on its own, not with its whole
/// warp.
static bool isReadByLanes(RingOp ring) {
  return llvm::any_of(ring->getUsers(), [](Operation *user) {
    return isa<AwaitOp>(user) &&
           !llvm::all_of(user->getUsers(), llvm::IsaPred<MmaAsyncOp>);
  });
}

/// Whether `role` gives each stage of `ring` back before it takes the next.
static bool holdsOneStage(Region &role, RingOp ring) {
  SmallVector<Operation *> steps;
  role.walk([&](Operation *op) {
    if (llvm::is_contained(op->getOperands(), ring.getResult()))
      steps.push_back(op);
  });
  return steps.size() % 2 == 0 &&
         llvm::all_of(llvm::seq(steps.size() / 2), [&](size_t pair) {
           auto await = dyn_cast<AwaitOp>(steps[2 * pair]);
           auto release = dyn_cast<ReleaseOp>(steps[(2 * pair) + 1]);
           return await && !await.getAgain() && release &&
                  !release.getCondition() &&
                  await->getBlock() == release->getBlock();
         });
}

void PtxEmitter::lower(ReleaseOp op) {
  RingOp ring = getRing(op);
  bool inIssuer = roles.getIssuer().isAncestor(op->getParentRegion());
  // An issuer's loop is so short that a second count would show.
  Value empty = getBarrier(b, ring, Side::Empty,
                           inIssuer && holdsOneStage(roles.getIssuer(), ring)
                               ? cursors[ring].getNewest(b)
                               : cursors[ring].getOldest(b));
  Value frees =
      op.getCondition() ? b.getScalar(op.getCondition()) : b.boolean(true);
  cursors[ring].giveBack(b, b.resize(frees, 32));
  if (inIssuer)
    return commit(empty, ring.getMulticast() || isPaired(ring));
  if (isReadByLanes(ring))
    syncWarp();
  if (!ring.getMulticast()) {
    ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", empty, {},
        b.bitAnd(b.eq(b.lane, 0), frees));
    return;
  }
  // Lane r tells CTA r.
  Value remote =
      purePtx(b, "mapa.shared::cluster.u32 $0, $1, $2;", b.getI32Type(),
              {empty, b.urem(b.lane, b.plan.getCluster())});
  ptx(b, "mbarrier.arrive.shared::cluster.b64 _, [$0];", remote, {},
      b.bitAnd(b.slt(b.lane, b.plan.getCluster()), frees));
}

} // namespace tilec::nvidia
