// Each stage has two mbarriers. `full` flips when its copies have landed, and
// `empty` when every warp that reads it, in every CTA that it feeds, is done.

#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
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

void PtxEmitter::initializeRings() {
  auto rings = llvm::to_vector(b.program.getOps<RingOp>());
  if (rings.empty())
    return;
  for (RingOp ring : rings) {
    RingCursor &cursor = cursors[ring];
    for (Value *variable : {&cursor.stage, &cursor.parity, &cursor.oldest}) {
      *variable = b.createVariable(b.getI32Type());
      LLVM::StoreOp::create(b, b.i32(0), *variable);
    }
  }
  bool inCluster = b.plan.getCluster() > 1;
  b.ifThen(b.bitAnd(b.eq(b.warp, 0), b.eq(b.lane, 0)), [&] {
    SetVector<Value> maps;
    b.program.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<TensorMapType>(operand.getType()) && maps.insert(operand))
          ptx(b, "prefetch.tensormap [$0];", b.getScalar(operand));
    });
    for (RingOp ring : rings) {
      int64_t fillers =
          ring.getBy().isBulk() ? 1 : b.plan.getProducerWarps() * kWarpLanes;
      int64_t readers =
          b.warps * (ring.getMulticast() ? b.plan.getCluster() : 1);
      for (auto [side, count] :
           {std::pair(Side::Full, fillers), {Side::Empty, readers}})
        for (int64_t stage : llvm::seq(ring.getStagesAttr().getInt()))
          ptx(b, llvm::formatv("mbarrier.init.shared.b64 [$0], {0};", count),
              getBarrier(b, ring, side, b.i32(stage)));
    }
    // TMA reaches a barrier from outside the CTA, as a peer does.
    if (inCluster ||
        llvm::any_of(rings, [](RingOp ring) { return ring.getBy().isBulk(); }))
      ptx(b, "fence.mbarrier_init.release.cluster;");
  });
  if (!inCluster) {
    NVVM::BarrierOp::create(b);
    return;
  }
  ptx(b, "barrier.cluster.arrive.relaxed;");
  ptx(b, "barrier.cluster.wait;");
}

static void bindBuffers(ThreadBuilder &b, Operation *op, Value stage) {
  RingOp ring = getRing(op);
  Value start = b.add(b.getOwnedAddress(ring),
                      b.mul(stage, ring.getType().getStageBytes()));
  for (OpResult buffer : op->getResults())
    b.set(buffer, {b.add(start, ring.getType().getBufferOffset(
                                    buffer.getResultNumber()))});
}

/// Takes the next stage: gives it and its lap's parity, and binds its buffers.
static std::pair<Value, Value> takeStage(ThreadBuilder &b, Operation *op,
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

void PtxEmitter::lower(AcquireOp op) {
  RingOp ring = getRing(op);
  auto [stage, parity] =
      takeStage(b, op, cursors[ring].stage, cursors[ring].parity);
  Value full = getBarrier(b, ring, Side::Full, stage);
  int64_t bytes = 0;
  for (Value buffer : op.getBuffers()) {
    auto type = cast<BufferType>(buffer.getType());
    bytes += type.getSlabCount() * type.getRowCount() * type.getRowBytes();
    b.set(buffer, {b.getScalar(buffer), full});
  }
  bool byTma = ring.getBy().isBulk();
  b.ifThen(byTma ? isLeader : b.boolean(true), [&] {
    // The opposite parity lets the first lap through at once.
    awaitPhase(getBarrier(b, ring, Side::Empty, stage), b.bitXor(parity, 1));
    if (byTma)
      ptx(b,
          llvm::formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};",
                        bytes),
          full, {}, elect());
  });
}

void PtxEmitter::lower(PublishOp op) {
  // The producer releases nothing, so `oldest` is free to follow its stages.
  RingOp ring = getRing(op);
  Value full =
      getBarrier(b, ring, Side::Full, readVariable(b, cursors[ring].oldest));
  advance(b, cursors[ring].oldest, ring);
  if (isa<CpAsyncAttr>(ring.getBy()))
    ptx(b, "cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", full);
  else if (isa<ThreadsAttr>(ring.getBy()))
    ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", full);
}

void PtxEmitter::lower(AwaitOp op) {
  RingOp ring = getRing(op);
  if (op.getAgain())
    return bindBuffers(b, op, readVariable(b, cursors[ring].oldest));
  auto [stage, parity] =
      takeStage(b, op, cursors[ring].stage, cursors[ring].parity);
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

void PtxEmitter::lower(ReleaseOp op) {
  RingOp ring = getRing(op);
  Value empty =
      getBarrier(b, ring, Side::Empty, readVariable(b, cursors[ring].oldest));
  Value frees =
      op.getCondition() ? b.getScalar(op.getCondition()) : b.boolean(true);
  advance(b, cursors[ring].oldest, ring, b.resize(frees, 32));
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
