#include "compiler/analysis/ItemOrder.h"
#include "compiler/targets/nvidia/GlobalTile.h"
#include "runtime/kernel/RankArguments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

/// How long a wait sleeps between two reports that it goes on.
constexpr int64_t kReportNanoseconds = 100'000;

static Value readClock(ThreadBuilder &b) {
  return b.ptx("mov.u64 $0, %globaltimer;", {}, b.getI64Type()).front();
}

/// Tells the host of a long wait, and ends the kernel if it is too long.
static void watchWait(Lowering &b, tile::WaitOp op, Value waited) {
  if (Value argument = tile::findArgument(op, kWatch)) {
    Value watch = b.getScalar(argument);
    Value isLong = b.bitAnd(b.sgt(waited, kQuietWait), b.ne(watch, 0));
    b.ptx("st.relaxed.sys.global.u64 [$0], $1;", {watch, waited}, {}, isLong);
    b.ptx("nanosleep.u32 " + Twine(kReportNanoseconds) + ";", {}, {}, isLong);
  }
  Value timeout = tile::findArgument(op, kTimeout);
  Value isOver =
      b.sgt(waited, timeout ? b.getScalar(timeout) : b.i64(kDefaultTimeout));
  // A call to report it would make ptxas serialise every WGMMA. Even a trap
  // costs a consumer registers, so there a null store ends the kernel.
  RolesAttr roles = op->getParentOfType<ProgramOp>().getPlan().getRoles();
  if (roles.getGained() > 0 && !getPlan<ProducerWaitsAttr>(op))
    b.ptx("st.volatile.global.u32 [$0], 0;", b.i64(0), {}, isOver);
  else
    b.ptx("trap;", {}, {}, isOver);
}

static void poll(Lowering &b, tile::WaitOp op, Address address, Value count) {
  auto isEarly = [&] {
    Value flag = b.ptx(llvm::formatv("ld.acquire.{0}.global.u32 $0, [$1+{1}];",
                                     op.getSystemScope() ? "sys" : "gpu",
                                     address.offset),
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

void Lowering::fenceAcquired(Operation *op) {
  if (op->getParentOfType<func::FuncOp>()->hasAttr(tile::kMulticastAttr))
    ptx("fence.proxy.alias;");
  if (hasBulkLoads || hasBulkStores)
    ptx("fence.proxy.async.global;");
}

void Lowering::lower(tile::WaitOp op) {
  Layout layout = getLayout(op.getTile());
  GlobalTile tile(*this, op, layout);
  // A producer has no barrier to pass the news on, so all its threads poll.
  bool inProducer = getPlan<ProducerWaitsAttr>(op) != nullptr;
  Value polls = inProducer ? boolean(true) : isFirstHolder(layout);
  ifThen(polls, [&] {
    for (auto [index, count] : llvm::enumerate(get(op.getTile())))
      ifThen(tile.isActive(index),
             [&] { poll(*this, op, tile.getAddress(index), count); });
    fenceAcquired(op);
  });
  if (inProducer)
    syncWarp();
}

} // namespace tilec::nvidia
