#include "compiler/lower/AllRanks.h"
#include "compiler/lower/GlobalTile.h"
#include "compiler/lower/Lowering.h"

using namespace mlir;
using namespace tilec::tilegpu;
using tilec::tile::AtomicKind;

namespace tilec::lower {

/// Repeats `attempt` on the value that it last gave, until it says to stop.
static Value repeat(ThreadBuilder &b, Value first,
                    function_ref<std::pair<Value, Value>(Value)> attempt) {
  auto loop = scf::WhileOp::create(b, first.getType(), first, nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  auto [next, again] = attempt(loop.getBeforeArguments().front());
  scf::ConditionOp::create(b, again, next);
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, loop.getAfterArguments());
  b.setInsertionPointAfter(loop);
  return loop.getResult(0);
}

/// An update of a float that no instruction does. Gives the old bits.
static Value updateByExchange(Emitter &gpu, tile::AtomicOp op, Address address,
                              Value operand) {
  ThreadBuilder &b = gpu.b;
  unsigned bits = operand.getType().getIntOrFloatBitWidth();
  Type word = b.getIntegerType(bits);
  return repeat(b, b.zero(word), [&](Value guess) {
    Value old = b.bitcast(guess, operand.getType()), updated;
    if (op.getKind() == AtomicKind::Add)
      updated = arith::AddFOp::create(b, old, operand);
    else if (op.getKind() == AtomicKind::Max)
      updated = arith::MaximumFOp::create(b, old, operand);
    else
      updated = arith::MinimumFOp::create(b, old, operand);
    Value found =
        gpu.compareAndSwap(op, address, guess, b.bitcast(updated, word));
    return std::pair(found, b.ne(found, guess));
  });
}

void Lowering::lower(tile::AtomicOp op) {
  Layout layout = getLayout(op.getType());
  Type element = getRegisterType(op.getType()),
       word = b.getIntegerType(element.getIntOrFloatBitWidth());
  GlobalTile tile(b, op, layout);
  Value isFirst = b.isFirstHolder(layout);
  Fragment expected = op.getExpected() ? b.get(op.getExpected()) : Fragment(),
           olds;
  for (auto [index, operand] : llvm::enumerate(b.get(op.getTile()))) {
    Address address = tile.getAddress(index);
    if (op.getAllRanks())
      address = getMulticastAddress(b, op, address);
    Value active = b.bitAnd(tile.isActive(index), isFirst);
    Value old = gpu.updateAtomically(
        op, address, operand, expected.empty() ? Value() : expected[index],
        active);
    auto update = [&] {
      return Fragment{updateByExchange(gpu, op, address, operand)};
    };
    auto skip = [&] { return Fragment{b.zero(word)}; };
    if (!old)
      old = b.ifThenElse(active, update, skip).front();
    olds.push_back(b.bitcast(old, element));
  }
  b.set(op, olds);
}

} // namespace tilec::lower
