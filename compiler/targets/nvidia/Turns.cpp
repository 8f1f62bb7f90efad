// Each warpgroup waits for its turn on a named barrier of its own, at which the
// one before it arrives without waiting.

#include "compiler/targets/nvidia/Lowering.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// Barrier 0 is the CTA's, and 1 is the role's.
constexpr int64_t kFirstTurnBarrier = 2;

static void meetAt(ThreadBuilder &b, StringRef how, Value group) {
  b.ptx("bar." + how + " $0, " + Twine(2 * kGroupWarps * kWarpLanes) + ";",
        b.add(group, kFirstTurnBarrier));
}

void Lowering::lower(TakeTurnOp) {
  meetAt(*this, "sync", udiv(warp, kGroupWarps));
}

void Lowering::lower(PassTurnOp) {
  Value next = add(udiv(warp, kGroupWarps), 1);
  meetAt(*this, "arrive", select(slt(next, warps / kGroupWarps), next, 0));
}

void Lowering::withTurns(function_ref<void()> body) {
  if (!schedule.getPingPong())
    return body();
  ifThen(sgt(warp, warps - kGroupWarps - 1),
         [&] { meetAt(*this, "arrive", i32(0)); });
  body();
  // The last turn was passed to no one.
  ifThen(slt(warp, kGroupWarps), [&] { meetAt(*this, "sync", i32(0)); });
}

} // namespace tilec::nvidia
