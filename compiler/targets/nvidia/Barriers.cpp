// How threads meet: shuffles, barriers and fences.

#include "compiler/lower/Exchanges.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

Value PtxEmitter::shuffleWord(Value word, Shuffle kind, Value source) {
  return NVVM::ShflOp::create(
      b, b.getI32Type(), b.i32(-1), word, source, b.i32(kWarpLanes - 1),
      kind == Shuffle::Xor ? NVVM::ShflKind::bfly : NVVM::ShflKind::idx,
      UnitAttr());
}

Value PtxEmitter::elect() {
  return NVVM::ElectSyncOp::create(b, b.getI1Type(), Value());
}

Value PtxEmitter::voteAny(Value holds) {
  return ptx(b, "vote.sync.any.pred $0, $1, -1;", holds, b.getI1Type()).front();
}

Value PtxEmitter::ballot(Value holds) {
  return ptx(b, "vote.sync.ballot.b32 $0, $1, -1;", holds, b.getI32Type())
      .front();
}

void PtxEmitter::syncWarp() { NVVM::SyncWarpOp::create(b, b.i32(-1)); }

void PtxEmitter::syncRole() {
  if (b.warps == 1)
    return syncWarp();
  if (b.ctas > 1) {
    ptx(b, "barrier.cluster.arrive;");
    ptx(b, "barrier.cluster.wait;");
    return;
  }
  // Barrier 0 is for the whole CTA.
  NVVM::BarrierOp::create(b, Type(), b.i32(1), b.i32(b.warps * kWarpLanes),
                          NVVM::BarrierReductionAttr(), Value());
}

void PtxEmitter::awaitPhase(Value barrier, Value parity, bool fromCluster) {
  ptx(b,
      formatv("{{ .reg .pred done; again: "
              "mbarrier.{0}.parity{1}.shared.b64 done, [$0], $1; "
              "@!done bra again; }",
              target.capability >= 90 ? "try_wait" : "test_wait",
              fromCluster ? ".acquire.cluster" : ""),
      {barrier, parity});
}

void PtxEmitter::initializeMailboxBarriers() {
  b.ifThen(b.eq(getThreadIndex(), 0), [&] {
    b.program.walk([&](Operation *op) {
      if (hasMailbox(op))
        for (int64_t side : {0, 1})
          ptx(b, "mbarrier.init.shared.b64 [$0], 1;",
              getMailboxBarrier(b, op, b.i32(side)));
    });
    ptx(b, "fence.mbarrier_init.release.cluster;");
  });
  // Nothing may be sent to a CTA that has not started.
  ptx(b, "barrier.cluster.arrive.relaxed;");
  ptx(b, "barrier.cluster.wait;");
}

void PtxEmitter::awaitStores(Value barrier, int64_t bytes, Value round) {
  ptx(b, formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};", bytes),
      barrier, {}, b.eq(getThreadIndex(), 0));
  awaitPhase(barrier, b.bitAnd(b.shr(round, 1), 1));
}

void PtxEmitter::fenceAsyncProxy() { ptx(b, "fence.proxy.async.shared::cta;"); }

void PtxEmitter::fenceAcquired(Operation *op) {
  if (op->getParentOfType<func::FuncOp>()->hasAttr(tile::kMulticastAttr))
    ptx(b, "fence.proxy.alias;");
  if (hasBulkLoads || hasBulkStores)
    ptx(b, "fence.proxy.async.global;");
}

void PtxEmitter::fenceBefore(tile::AccessOpInterface access) {
  if (access.getAliasedBefore())
    ptx(b, "fence.proxy.alias;");
  // A release covers the stores that TMA is still making.
  auto atomic = dyn_cast<tile::AtomicOp>(*access);
  if (atomic && releases(atomic) && hasBulkStores) {
    ptx(b, "cp.async.bulk.wait_group 0;");
    ptx(b, "fence.proxy.async.global;");
    syncRole();
  }
}

void PtxEmitter::fenceAfter(tile::AccessOpInterface access) {
  if (auto atomic = dyn_cast<tile::AtomicOp>(*access);
      atomic && acquires(atomic))
    fenceAcquired(atomic);
  if (access.getAliasedAfter())
    ptx(b, "fence.proxy.alias;");
}

} // namespace tilec::nvidia
