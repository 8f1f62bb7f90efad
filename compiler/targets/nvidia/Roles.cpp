// Warp specialisation and ping-pong. Each warpgroup waits for its turn on a
// named barrier of its own, at which the one before it arrives without waiting.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

void PtxEmitter::lower(RolesOp op, LowerOp lowerOp) {
  RolesAttr roles = b.plan.getRoles();
  auto lowerRole = [&](Region &role) {
    for (Operation &inner : role.front())
      lowerOp(inner);
  };
  auto consume = [&] {
    if (roles.getGained() > 0)
      NVVM::SetMaxRegisterOp::create(b, roles.getConsumerRegisters(),
                                     NVVM::SetMaxRegisterAction::increase);
    withTurns([&] { lowerRole(op.getConsumer()); });
    return Fragment();
  };
  auto produce = [&] {
    if (roles.getGivenUp() > 0)
      NVVM::SetMaxRegisterOp::create(b, roles.getProducerRegisters(),
                                     NVVM::SetMaxRegisterAction::decrease);
    b.warp = b.sub(b.warp, b.warps);
    b.warps = b.plan.getProducerWarps();
    if (roles.getOnlyBulk()) {
      isLeader = b.boolean(true);
      // A whole warp runs it, so that its scalars can be in uniform registers.
      b.ifThen(b.eq(b.warp, 0), [&] { lowerRole(op.getProducer()); });
    } else {
      isLeader = b.eq(b.warp, 0);
      lowerRole(op.getProducer());
      ptx(b, "cp.async.wait_all;");
    }
    return Fragment();
  };
  b.ifThenElse(b.slt(b.warp, b.warps), consume, produce);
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
