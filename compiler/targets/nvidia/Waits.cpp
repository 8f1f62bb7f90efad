#include "compiler/lower/GlobalTile.h"
#include "compiler/targets/nvidia/PtxEmitter.h"
#include "runtime/kernel/RankArguments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// How long a wait sleeps between two reports that it goes on.
constexpr int64_t kReportNanoseconds = 100'000;

static Value readClock(ThreadBuilder &b) {
  return ptx(b, "mov.u64 $0, %globaltimer;", {}, b.getI64Type()).front();
}

/// Tells the host of a long wait, and ends the kernel if it is too long.
static void watchWait(ThreadBuilder &b, tile::WaitOp op, Value waited) {
  if (Value argument = tile::findArgument(op, kWatch)) {
    Value watch = b.getScalar(argument);
    Value isLong = b.bitAnd(b.sgt(waited, kQuietWait), b.ne(watch, 0));
    ptx(b, "st.relaxed.sys.global.u64 [$0], $1;", {watch, waited}, {}, isLong);
    ptx(b, "nanosleep.u32 " + Twine(kReportNanoseconds) + ";", {}, {}, isLong);
  }
  Value timeout = tile::findArgument(op, kTimeout);
  Value isOver =
      b.sgt(waited, timeout ? b.getScalar(timeout) : b.i64(kDefaultTimeout));
  // A call to report it would make ptxas serialise every WGMMA. Even a trap
  // costs a consumer registers, so there a null store ends the kernel.
  RolesAttr roles = op->getParentOfType<ProgramOp>().getPlan().getRoles();
  if (roles.getGained() > 0 && !getPlan<ProducerWaitsAttr>(op))
    ptx(b, "st.volatile.global.u32 [$0], 0;", b.i64(0), {}, isOver);
  else
    ptx(b, "trap;", {}, {}, isOver);
}

static void poll(ThreadBuilder &b, tile::WaitOp op, Address address,
                 Value count) {
  auto isEarly = [&] {
    Value flag =
        ptx(b,
            llvm::formatv("ld.acquire.{0}.global.u32 $0, [$1+{1}];",
                          op.getSystemScope() ? "sys" : "gpu", address.offset),
            address.base, b.getI32Type())
            .front();
    return b.slt(b.sub(flag, count), 0);
  };
  b.ifThen(isEarly(), [&] {
    Value start = readClock(b);
    auto loop =
        scf::WhileOp::create(b, TypeRange(), ValueRange(), nullptr, nullptr);
    b.setInsertionPointToStart(loop.getBeforeBody());
    scf::ConditionOp::create(b, isEarly(), ValueRange());
    b.setInsertionPointToStart(loop.getAfterBody());
    watchWait(b, op, b.sub(readClock(b), start));
    scf::YieldOp::create(b);
  });
}

void PtxEmitter::lower(tile::WaitOp op) {
  Layout layout = getLayout(op.getTile());
  GlobalTile tile(b, op, layout);
  // A producer has no barrier to pass the news on, so all its threads poll.
  bool inProducer = getPlan<ProducerWaitsAttr>(op) != nullptr;
  Value polls = inProducer ? b.boolean(true) : b.isFirstHolder(layout);
  b.ifThen(polls, [&] {
    for (auto [index, count] : llvm::enumerate(b.get(op.getTile())))
      b.ifThen(tile.isActive(index),
               [&] { poll(b, op, tile.getAddress(index), count); });
    fenceAcquired(op);
  });
  if (inProducer)
    syncWarp();
}

} // namespace tilec::nvidia
