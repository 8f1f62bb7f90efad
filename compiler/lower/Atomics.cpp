#include "compiler/lower/AllRanks.h"
#include "compiler/lower/GlobalTile.h"
#include "compiler/lower/Lowering.h"
#include "compiler/lower/Real.h"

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

/// An add of a larger number has no subnormal result, and would round away any
/// that it finds.
constexpr double kLeastUnflushed = 0x1p-101;

/// Adds a small `operand` without the instruction that would flush the sum.
static Value addSmall(Emitter &gpu, tile::AtomicOp op, Address address,
                      Value operand) {
  ThreadBuilder &b = gpu.b;
  Value isZero =
      isUnorderedAdd(op) ? Real(gpu, operand).equals(0) : b.boolean(false);
  // Zeros are common, and change nothing but the sign of another.
  auto addZero = [&] {
    gpu.compareAndSwap(op, address, b.i32(INT32_MIN),
                       b.bitcast(operand, b.getI32Type()));
    return Fragment{b.i32(0)};
  };
  return b
      .ifThenElse(
          isZero, addZero,
          [&] { return Fragment{updateByExchange(gpu, op, address, operand)}; })
      .front();
}

/// Gives the old values.
static Fragment updateEach(Emitter &gpu, tile::AtomicOp op, GlobalTile tile) {
  ThreadBuilder &b = gpu.b;
  Layout layout = getLayout(op.getType());
  Type element = getRegisterType(op.getType()),
       word = b.getIntegerType(element.getIntOrFloatBitWidth());

  Value isFirst = b.isFirstHolder(layout);
  Fragment operands = b.get(op.getTile()),
           expected = op.getExpected() ? b.get(op.getExpected()) : Fragment(),
           olds, areSmall;
  bool flushes = op.getKind() == AtomicKind::Add && element.isF32() &&
                 !op.getAllRanks() && gpu.flushesAtomicAdds(tile.getAddress(0));
  Value isAnySmall = b.boolean(false);
  for (auto [index, operand] : llvm::enumerate(operands)) {
    Address address = tile.getAddress(index);
    if (op.getAllRanks())
      address = getMulticastAddress(b, op, address);
    Value active = b.bitAnd(tile.isActive(index), isFirst);
    if (flushes) {
      areSmall.push_back(
          b.bitAnd(active, Real(gpu, operand).abs() < kLeastUnflushed));
      isAnySmall = b.bitOr(isAnySmall, areSmall.back());
      active = b.bitXor(active, areSmall.back());
    }
    Value old = gpu.updateAtomically(
        op, address, operand, expected.empty() ? Value() : expected[index],
        active);
    auto update = [&] {
      return Fragment{updateByExchange(gpu, op, address, operand)};
    };
    auto skip = [&] { return Fragment{b.zero(word)}; };
    olds.push_back(old ? old : b.ifThenElse(active, update, skip).front());
  }
  auto addSmallOnes = [&] {
    Fragment all;
    for (size_t index : llvm::seq(operands.size()))
      all.append(b.ifThenElse(
          areSmall[index],
          [&] {
            return Fragment{
                addSmall(gpu, op, tile.getAddress(index), operands[index])};
          },
          [&] { return Fragment{olds[index]}; }));
    return all;
  };
  return llvm::map_to_vector(
      b.ifThenElse(isAnySmall, addSmallOnes, [&] { return olds; }),
      [&](Value old) { return b.bitcast(old, element); });
}

/// An atomic with a predicate takes a branch. So a thread whose elements are
/// all there, and none of them small, adds them with no more tests.
void Lowering::lower(tile::AtomicOp op) {
  Layout layout = getLayout(op.getType());
  GlobalTile tile(b, op, layout);
  SmallVector<SmallVector<int64_t>> runs = tile.listVectors();
  if (!isUnorderedAdd(op) || layout.count(Unit::Register) == 1 ||
      op.getAllRanks() || !getElementTypeOrSelf(op.getTile()).isF32() ||
      !gpu.flushesAtomicAdds(tile.getAddress(0)))
    return b.set(op, updateEach(gpu, op, tile));
  Fragment operands = b.get(op.getTile());
  Real least = Real(gpu, operands.front()).abs();
  for (Value operand : llvm::drop_begin(operands))
    least = least.call("minnum", {Real(gpu, operand).abs()});
  Value isPlain =
      b.bitAnd(b.bitAnd(b.isFirstHolder(layout), tile.hasWholeVectors()),
               b.bitXor(least < kLeastUnflushed, 1));
  for (ArrayRef<int64_t> run : runs)
    isPlain = b.bitAnd(isPlain, tile.isActive(run.front()));
  b.ifThenElse(
      isPlain,
      [&] {
        bool inVectors =
            runs.front().size() > 1 && gpu.addsVectors(op, tile.getAddress(0));
        for (ArrayRef<int64_t> run : runs) {
          auto elements = llvm::map_to_vector(
              run, [&](int64_t index) { return operands[index]; });
          if (inVectors)
            gpu.addVector(op, tile.getAddress(run.front()), elements);
          else
            for (auto [index, element] : llvm::zip_equal(run, elements))
              gpu.updateAtomically(op, tile.getAddress(index), element, Value(),
                                   Value());
        }
        return Fragment();
      },
      [&] {
        updateEach(gpu, op, tile.rebound(gpu));
        return Fragment();
      });
}

} // namespace tilec::lower
