// How a CTA learns of its next item. Replies go round a ring of slots.
//
// With cluster launch control, the first CTA asks to cancel a cluster that has
// not started, as it starts a share of the items. The reply reaches every CTA.
// Each warp reads it when it is done with its share, and goes on as that
// cluster. The `empty` barriers are the first CTA's.
//
// Without it, the producer claims a number and writes the reply itself.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

constexpr int64_t kCancelReplyBytes = 16;

namespace {
struct Slot {
  Slot(ThreadBuilder &b, Value number)
      : reply(
            b.add(b.add(b.sharedBase, b.program.getReplyOffsetAttr().getInt()),
                  b.mul(number, kReplyBytes + (2 * kBarrierBytes)))),
        full(b.add(reply, kReplyBytes)), empty(b.add(full, kBarrierBytes)) {}

  Value reply, full, empty;
};
} // namespace

void PtxEmitter::initializeReplies() {
  int64_t ctas = b.plan.getCluster(),
          producers =
              b.plan.getRoles().getOnlyBulk() ? 1 : b.plan.getProducerWarps(),
          readers = (ctas * (b.warps + producers)) +
                    (roles.getIssuersAttr().getInt() *
                     (b.plan.getPaired() ? 1 : ctas));
  if (b.plan.getClaiming())
    readers = b.warps;
  for (int64_t number : llvm::seq(kReplySlots)) {
    Slot slot(b, b.i32(number));
    for (auto [barrier, count] :
         {std::pair(slot.full, int64_t{1}), {slot.empty, readers}})
      ptx(b, formatv("mbarrier.init.shared.b64 [$0], {0};", count), barrier);
  }
}

// Whole warps do each step. After a branch on the lane, ptxas would keep none
// of a role's scalars in uniform registers.

void PtxEmitter::lower(ClaimOp op) {
  Value taken =
      updatePtx(b, "atom.relaxed.gpu.global.add.u64 $0, [$1], 1;", b.i64(0),
                b.get(op.getCounter()).front(), b.eq(b.lane, 0))
          .front();
  b.set(op, {shuffle(taken, Shuffle::Index, b.i32(0))});
}

void PtxEmitter::lower(RelayOp op) {
  auto [number, parity] = replies.take(b);
  Slot slot(b, number);
  bool sends = !op.getSent().empty();
  awaitPhase(sends ? slot.empty : slot.full,
             sends ? b.bitXor(parity, 1) : parity);
  Value isFirst = b.eq(b.lane, 0);
  for (OpResult index : op.getPosition()) {
    unsigned place = index.getResultNumber();
    if (sends)
      ptx(b, formatv("st.shared.b64 [$0+{0}], $1;", 8 * place),
          {slot.reply, b.getScalar(op.getOperand(place))}, {}, isFirst);
    b.set(index, sends
                     ? b.get(op.getOperand(place))
                     : ptx(b, formatv("ld.shared.b64 $0, [$1+{0}];", 8 * place),
                           slot.reply, b.getI64Type()));
  }
  syncWarp();
  ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", sends ? slot.full : slot.empty,
      {}, isFirst);
}

void PtxEmitter::askForShare(Value slot, Value parity) {
  Slot next(b, slot);
  b.ifThen(isLeader, [&] {
    ptx(b,
        formatv("mbarrier.arrive.expect_tx.shared.b64 _, [$0], {0};",
                kCancelReplyBytes),
        next.full, {}, elect());
    b.ifThen(b.eq(b.rank, 0), [&] {
      // The opposite parity lets the first lap through at once.
      awaitPhase(next.empty, b.bitXor(parity, 1));
      b.ifThen(elect(), [&] {
        ptx(b,
            formatv("clusterlaunchcontrol.try_cancel.async.shared::cta."
                    "mbarrier::complete_tx::bytes{0}.b128 [$0], [$1];",
                    b.plan.getCluster() > 1 ? ".multicast::cluster::all" : ""),
            {next.reply, next.full});
      });
    });
  });
}

Value PtxEmitter::takeShare(Value slot, Value parity) {
  Slot next(b, slot);
  awaitPhase(next.full, parity);
  Value cta =
      ptx(b,
          "{ .reg .b64 low, high; .reg .b128 reply; .reg .pred won;\n\t"
          "ld.shared.v2.b64 {low, high}, [$1]; mov.b128 reply, {low, high};\n\t"
          "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 won, reply; "
          "mov.b32 $0, -1;\n\t"
          "@won clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 "
          "$0, reply; }",
          next.reply, b.getI32Type())
          .front();
  fenceAsyncProxy();
  syncWarp();
  bool inCluster = b.plan.getCluster() > 1;
  ptx(b,
      formatv("mbarrier.arrive.shared{0}.b64 _, [$0];",
              inCluster ? "::cluster" : ""),
      inCluster ? getInFirstCta(next.empty) : next.empty, {}, b.eq(b.lane, 0));
  return b.select(b.slt(cta, 0), cta, b.udiv(cta, b.plan.getCluster()));
}

void PtxEmitter::forEachShare(bool asks, function_ref<void()> body) {
  if (!steals())
    return body();
  Value index = b.program.getClusterIndex(), own = b.getScalar(index);
  auto loop = scf::WhileOp::create(b, b.getI32Type(), b.resize(own, 32),
                                   nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  b.set(index, {b.resize(loop.getBeforeArguments().front(), 64)});
  Value slot, parity;
  if (asks) {
    std::tie(slot, parity) = replies.take(b);
    askForShare(slot, parity);
  }
  body();
  b.setLoc(b.program.getLoc());
  if (!asks)
    std::tie(slot, parity) = replies.take(b);
  Value next = takeShare(slot, parity);
  scf::ConditionOp::create(b, b.sgt(next, -1), next);
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, loop.getAfterArguments());
  b.setInsertionPointAfter(loop);
  b.set(index, {own});
}

} // namespace tilec::nvidia
