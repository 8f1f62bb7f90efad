// Atomics and waits. LLVM adds the write-backs and invalidations that their
// orders need, since the dies' caches are not coherent.

#include "compiler/lower/GlobalTile.h"
#include "compiler/targets/amd/RocdlEmitter.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;
using namespace tilec::tilegpu;
using LLVM::AtomicOrdering;
using tilec::tile::AtomicKind;

namespace tilec::amd {

/// The clock that all CUs share counts at 100 MHz.
constexpr int64_t kTickNanoseconds = 10;

static AtomicOrdering getOrder(tile::AtomicOp op) {
  using enum AtomicOrdering;
  return std::array{monotonic, acquire, release,
                    acq_rel}[static_cast<size_t>(op.getOrder())];
}

static StringRef getScope(Address address) {
  return address.isShared() ? "workgroup" : "agent";
}

Value RocdlEmitter::updateAtomically(tile::AtomicOp op, Address address,
                                     Value operand, Value expected,
                                     Value predicate) {
  bool isFloat = operand.getType().isFloat();
  AtomicKind kind = op.getKind();
  if (isFloat && (kind == AtomicKind::Max || kind == AtomicKind::Min))
    return {};
  Type word = b.getIntegerType(operand.getType().getIntOrFloatBitWidth());
  auto update = [&]() -> Fragment {
    if (expected)
      return {compareAndSwap(op, address, b.bitcast(expected, word),
                             b.bitcast(operand, word))};
    using enum LLVM::AtomicBinOp;
    auto atomic = LLVM::AtomicRMWOp::create(
        b,
        std::array{isFloat ? fadd : add, max, min, umax, umin, _and, _or, _xor,
                   xchg}[static_cast<size_t>(kind)],
        getPointer(address), operand, getOrder(op), getScope(address));
    return {b.bitcast(atomic, word)};
  };
  return b.ifThenElse(predicate, update, [&] { return Fragment{b.zero(word)}; })
      .front();
}

Value RocdlEmitter::compareAndSwap(tile::AtomicOp op, Address address,
                                   Value expected, Value desired) {
  auto swap = LLVM::AtomicCmpXchgOp::create(
      b, getPointer(address), expected, desired, getOrder(op),
      AtomicOrdering::monotonic, getScope(address));
  return LLVM::ExtractValueOp::create(b, swap, ArrayRef<int64_t>{0});
}

void RocdlEmitter::lower(tile::WaitOp op) {
  Layout layout = getLayout(op.getTile());
  GlobalTile tile(b, op, layout);
  auto readClock = [&] {
    return b.callIntrinsic("llvm.amdgcn.s.memrealtime", b.getI64Type(), {});
  };
  auto poll = [&](Address address, Value count) {
    Value start = readClock();
    auto loop =
        scf::WhileOp::create(b, TypeRange(), ValueRange(), nullptr, nullptr);
    b.setInsertionPointToStart(loop.getBeforeBody());
    auto flag = LLVM::LoadOp::create(b, b.getI32Type(), getPointer(address),
                                     /*alignment=*/4);
    flag.setOrdering(AtomicOrdering::monotonic);
    flag.setSyncscope(getScope(address));
    scf::ConditionOp::create(b, b.slt(b.sub(flag, count), 0), ValueRange());
    b.setInsertionPointToStart(loop.getAfterBody());
    ROCDL::SSleepOp::create(b, 1);
    b.ifThen(
        b.sgt(b.sub(readClock(), start), kDefaultTimeout / kTickNanoseconds),
        [&] { LLVM::Trap::create(b); });
    scf::YieldOp::create(b);
  };
  b.ifThen(b.isFirstHolder(layout), [&] {
    for (auto [index, count] : llvm::enumerate(b.get(op.getTile())))
      b.ifThen(tile.isActive(index), [&] {
        OpBuilder::InsertionGuard guard(b);
        poll(tile.getAddress(index), count);
      });
    LLVM::FenceOp::create(b, AtomicOrdering::acquire, "agent");
  });
}

} // namespace tilec::amd
