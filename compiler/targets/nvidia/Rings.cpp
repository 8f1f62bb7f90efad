// Each stage has two mbarriers. `full` flips when its copies have landed, and
// `empty` when every warp that reads it, in every CTA that it feeds, is done.

#include "compiler/targets/nvidia/Lowering.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

namespace {
enum class Side : uint8_t { Full, Empty };
} // namespace

static Value getBarrier(ThreadBuilder &b, Value sharedBase, RingOp ring,
                        Side side, Value stage) {
  int64_t first = ring.getBarrierOffset() +
                  (side == Side::Empty ? ring.getStages() * kBarrierBytes : 0);
  return b.add(b.add(sharedBase, first), b.mul(stage, kBarrierBytes));
}

static Value readVariable(ThreadBuilder &b, Value variable) {
  return LLVM::LoadOp::create(b, b.getI32Type(), variable);
}

/// Moves `variable` on by 0 or 1 stages, and says whether that began a lap.
static Value advance(ThreadBuilder &b, Value variable, RingOp ring,
                     ThreadBuilder::Operand stages = 1) {
  Value next = b.add(readVariable(b, variable), stages);
  Value wraps = b.eq(next, ring.getStagesAttr().getInt());
  LLVM::StoreOp::create(b, b.select(wraps, b.i32(0), next), variable);
  return wraps;
}

void Lowering::initializeRings() {
  auto rings = llvm::to_vector(program.getOps<RingOp>());
  if (rings.empty())
    return;
  for (RingOp ring : rings) {
    RingCursor &cursor = cursors[ring];
    for (Value *variable : {&cursor.stage, &cursor.parity, &cursor.oldest}) {
      *variable = createVariable(getI32Type());
      LLVM::StoreOp::create(*this, i32(0), *variable);
    }
  }
  bool inCluster = schedule.getCluster() > 1;
  ifThen(bitAnd(eq(warp, 0), eq(lane, 0)), [&] {
    SetVector<Value> maps;
    program.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<TensorMapType>(operand.getType()) && maps.insert(operand))
          ptx("prefetch.tensormap [$0];", getScalar(operand));
    });
    for (RingOp ring : rings) {
      int64_t fillers =
          ring.getBy().isBulk() ? 1 : schedule.getProducerWarps() * kWarpLanes;
      int64_t readers =
          warps * (ring.getMulticast() ? schedule.getCluster() : 1);
      for (auto [side, count] :
           {std::pair(Side::Full, fillers), {Side::Empty, readers}})
        for (int64_t stage : llvm::seq(ring.getStagesAttr().getInt()))
          ptx(llvm::formatv("mbarrier.init.shared.b64 [$0], {0};", count),
              getBarrier(*this, sharedBase, ring, side, i32(stage)));
    }
    // TMA reaches a barrier from outside the CTA, as a peer does.
    if (inCluster ||
        llvm::any_of(rings, [](RingOp ring) { return ring.getBy().isBulk(); }))
      ptx("fence.mbarrier_init.release.cluster;");
  });
  if (!inCluster) {
    NVVM::BarrierOp::create(*this);
    return;
  }
  ptx("barrier.cluster.arrive.relaxed;");
  ptx("barrier.cluster.wait;");
}

static void bindBuffers(Lowering &b, Operation *op, Value stage) {
  RingOp ring = getRing(op);
  Value start = b.add(b.getOwnedAddress(ring),
                      b.mul(stage, ring.getType().getStageBytes()));
  for (OpResult buffer : op->getResults())
    b.set(buffer, {b.add(start, ring.getType().getBufferOffset(
                                    buffer.getResultNumber()))});
}

/// Takes the next stage: gives it and its lap's parity, and binds its buffers.
static std::pair<Value, Value> takeStage(Lowering &b, Operation *op,
                                         Value stageVariable,
                                         Value parityVariable) {
  RingOp ring = getRing(op);
  Value stage = readVariable(b, stageVariable),
        parity = readVariable(b, parityVariable);
  bindBuffers(b, op, stage);
  LLVM::StoreOp::create(
      b, b.bitXor(parity, b.resize(advance(b, stageVariable, ring), 32)),
      parityVariable);
  return {stage, parity};
}

void Lowering::lower(AcquireOp op) {
  RingOp ring = getRing(op);
  auto [stage, parity] =
      takeStage(*this, op, cursors[ring].stage, cursors[ring].parity);
  Value full = getBarrier(*this, sharedBase, ring, Side::Full, stage);
  int64_t bytes = 0;
  for (Value buffer : op.getBuffers()) {
    auto type = cast<BufferType>(buffer.getType());
    bytes += type.getSlabCount() * type.getRowCount() * type.getRowBytes();
    fragments[buffer].push_back(full);
  }
  bool byTma = ring.getBy().isBulk();
  ifThen(byTma ? isLeader : boolean(true), [&] {
    // The opposite parity lets the first lap through at once.
    awaitPhase(getBarrier(*this, sharedBase, ring, Side::Empty, stage),
               bitXor(parity, 1));
    if (byTma)
      ptx(llvm::formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};",
                        bytes),
          full, {}, elect());
  });
}

void Lowering::lower(PublishOp op) {
  // The producer releases nothing, so `oldest` is free to follow its stages.
  RingOp ring = getRing(op);
  Value full = getBarrier(*this, sharedBase, ring, Side::Full,
                          readVariable(*this, cursors[ring].oldest));
  advance(*this, cursors[ring].oldest, ring);
  if (isa<CpAsyncAttr>(ring.getBy()))
    ptx("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", full);
  else if (isa<ThreadsAttr>(ring.getBy()))
    ptx("mbarrier.arrive.shared.b64 _, [$0];", full);
}

void Lowering::lower(AwaitOp op) {
  RingOp ring = getRing(op);
  if (op.getAgain())
    return bindBuffers(*this, op, readVariable(*this, cursors[ring].oldest));
  auto [stage, parity] =
      takeStage(*this, op, cursors[ring].stage, cursors[ring].parity);
  awaitPhase(getBarrier(*this, sharedBase, ring, Side::Full, stage), parity);
}

/// Whether any lane reads a stage of `ring` on its own, not with its whole
/// warp.
static bool isReadByLanes(RingOp ring) {
  return llvm::any_of(ring->getUsers(), [](Operation *user) {
    return isa<AwaitOp>(user) &&
           !llvm::all_of(user->getUsers(), llvm::IsaPred<MmaAsyncOp>);
  });
}

void Lowering::lower(ReleaseOp op) {
  RingOp ring = getRing(op);
  Value empty = getBarrier(*this, sharedBase, ring, Side::Empty,
                           readVariable(*this, cursors[ring].oldest));
  Value frees =
      op.getCondition() ? getScalar(op.getCondition()) : boolean(true);
  advance(*this, cursors[ring].oldest, ring, resize(frees, 32));
  if (isReadByLanes(ring))
    syncWarp();
  if (!ring.getMulticast()) {
    ptx("mbarrier.arrive.shared.b64 _, [$0];", empty, {},
        bitAnd(eq(lane, 0), frees));
    return;
  }
  // Lane r tells CTA r.
  Value remote = purePtx("mapa.shared::cluster.u32 $0, $1, $2;", getI32Type(),
                         {empty, urem(lane, schedule.getCluster())});
  ptx("mbarrier.arrive.shared::cluster.b64 _, [$0];", remote, {},
      bitAnd(slt(lane, schedule.getCluster()), frees));
}

} // namespace tilec::nvidia
