// Warp specialisation and ping-pong. Each warpgroup waits for its turn on a
// named barrier of its own, at which the one before it arrives without waiting.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

void PtxEmitter::beginRoles() {
  auto rings = llvm::to_vector(b.program.getOps<RingOp>());
  if (rings.empty() && !hasIssuers())
    return;
  for (RingOp ring : rings)
    cursors[ring] = Cursor(b, ring.getStagesAttr().getInt());
  for (QueueOp queue : b.program.getOps<QueueOp>())
    cursors[queue] = Cursor(b, queue.getDepthAttr().getInt());
  if (hasReplies())
    replies = Cursor(b, kReplySlots);
  bool inCluster = b.plan.getCluster() > 1;
  b.ifThen(b.bitAnd(b.eq(b.warp, 0), b.eq(b.lane, 0)), [&] {
    SetVector<Value> maps;
    b.program.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<TensorMapType>(operand.getType()) && maps.insert(operand))
          ptx(b, "prefetch.tensormap [$0];", b.getScalar(operand));
    });
    initializeRings();
    if (hasIssuers())
      initializeQueues();
    if (hasReplies())
      initializeReplies();
    // TMA reaches a barrier from outside the CTA, as a peer does.
    if (inCluster || hasIssuers() ||
        llvm::any_of(rings, [](RingOp ring) { return ring.getBy().isBulk(); }))
      ptx(b, "fence.mbarrier_init.release.cluster;");
  });
  if (hasIssuers())
    allocateTensorMemory();
  if (inCluster) {
    ptx(b, hasIssuers() ? "barrier.cluster.arrive;"
                        : "barrier.cluster.arrive.relaxed;");
    ptx(b, "barrier.cluster.wait;");
  } else {
    NVVM::BarrierOp::create(b);
  }
  if (hasIssuers())
    locateTensorMemory();
}

void PtxEmitter::lower(RolesOp op, LowerOp lowerOp) {
  RolesAttr plan = b.plan.getRoles();
  auto lowerRole = [&](Region &role) {
    forEachShare(/*asks=*/&role == &op.getProducer(), [&] {
      for (Operation &inner : role.front())
        lowerOp(inner);
    });
  };
  auto consume = [&] {
    if (plan.getGained() > 0)
      NVVM::SetMaxRegisterOp::create(b, plan.getConsumerRegisters(),
                                     NVVM::SetMaxRegisterAction::increase);
    withTurns([&] { lowerRole(op.getConsumer()); });
    return Fragment();
  };
  auto produce = [&] {
    isLeader = plan.getOnlyBulk() ? b.boolean(true) : b.eq(b.warp, 0);
    lowerRole(op.getProducer());
    if (!plan.getOnlyBulk())
      ptx(b, "cp.async.wait_all;");
  };
  auto help = [&] {
    if (plan.getGivenUp() > 0)
      NVVM::SetMaxRegisterOp::create(b, plan.getProducerRegisters(),
                                     NVVM::SetMaxRegisterAction::decrease);
    llvm::SaveAndRestore warp(b.warp, b.sub(b.warp, b.warps));
    llvm::SaveAndRestore warps(b.warps, plan.getProducerWarps());
    // A whole warp runs it, so that its scalars can be in uniform registers.
    if (plan.getOnlyBulk())
      b.ifThen(b.eq(b.warp, 0), produce);
    else if (b.warps > 0)
      b.ifThen(plan.getIssuerWarps() > 0 ? b.slt(b.warp, b.warps)
                                         : b.boolean(true),
               produce);
    if (!hasIssuers())
      return Fragment();
    Value issuer = b.sub(b.warp, b.warps);
    Value issues = b.bitAnd(b.sgt(issuer, -1),
                            b.slt(issuer, op.getIssuersAttr().getInt()));
    b.ifThen(
        b.plan.getPaired() ? b.bitAnd(issues, b.eq(b.rank, 0)) : issues, [&] {
          // It stands for the first warp of the group that it serves.
          b.warp = op.getIssuers() > 1 ? b.mul(issuer, kGroupWarps) : b.i32(0);
          lowerRole(op.getIssuer());
        });
    return Fragment();
  };
  b.ifThenElse(b.slt(b.warp, b.warps), consume, help);
}

/// Barrier 0 is the CTA's, and 1 is the role's.
constexpr int64_t kFirstTurnBarrier = 2;

static void meetAt(ThreadBuilder &b, StringRef how, Value group) {
  ptx(b, "bar." + how + " $0, " + Twine(2 * kGroupWarps * kWarpLanes) + ";",
      b.add(group, kFirstTurnBarrier));
}

void PtxEmitter::lower(TakeTurnOp) {
  meetAt(b, "sync", b.udiv(b.warp, kGroupWarps));
}

void PtxEmitter::lower(PassTurnOp) {
  Value next = b.add(b.udiv(b.warp, kGroupWarps), 1);
  meetAt(b, "arrive", b.select(b.slt(next, b.warps / kGroupWarps), next, 0));
}

void PtxEmitter::withTurns(function_ref<void()> body) {
  if (!b.plan.getPingPong())
    return body();
  b.ifThen(b.sgt(b.warp, b.warps - kGroupWarps - 1),
           [&] { meetAt(b, "arrive", b.i32(0)); });
  body();
  // The last turn was passed to no one.
  b.ifThen(b.slt(b.warp, kGroupWarps), [&] { meetAt(b, "sync", b.i32(0)); });
}

} // namespace tilec::nvidia
