// These are inline PTX because LLVM's `atomicrmw` loses its order and scope.

#include "compiler/analysis/ItemOrder.h"
#include "compiler/targets/nvidia/AllRanks.h"
#include "compiler/targets/nvidia/GlobalTile.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using tilec::tile::AtomicKind;

namespace tilec::nvidia {

static StringRef getScope(tile::AtomicOp op) {
  return op.getSystemScope() ? "sys" : "gpu";
}

std::optional<std::string> getOperationName(AtomicKind kind, Type type,
                                            const Gpu &target) {
  std::string bits = std::to_string(type.getIntOrFloatBitWidth());
  switch (kind) {
  case AtomicKind::Add:
    if (type.isBF16())
      return target.capability >= 90 ? std::optional("add.noftz.bf16")
                                     : std::nullopt;
    if (type.isF16())
      return "add.noftz.f16";
    return (type.isFloat() ? "add.f" : "add.u") + bits;
  case AtomicKind::Max:
  case AtomicKind::Min:
    if (type.isFloat())
      return std::nullopt;
    return (kind == AtomicKind::Max ? "max.s" : "min.s") + bits;
  case AtomicKind::UMax:
    return "max.u" + bits;
  case AtomicKind::UMin:
    return "min.u" + bits;
  case AtomicKind::Exchange:
    return "exch.b" + bits;
  default:
    return stringifyAtomicKind(kind).str() + ".b" + bits;
  }
}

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
static Value updateByExchange(ThreadBuilder &b, tile::AtomicOp op,
                              Address address, Value operand) {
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
        b.ptx(
             llvm::formatv("atom.{0}.{3}.global.cas.b{1} $0, [$1+{2}], $2, $3;",
                           stringifyMemoryOrder(op.getOrder()), bits,
                           address.offset, getScope(op)),
             {address.base, guess, b.bitcast(updated, word)}, word)
            .front();
    return std::pair(found, b.ne(found, guess));
  });
}

void Lowering::lower(tile::AtomicOp op) {
  // A release covers the stores that TMA is still making.
  if (releases(op) && hasBulkStores) {
    ptx("cp.async.bulk.wait_group 0;");
    ptx("fence.proxy.async.global;");
    syncRole();
  }
  bool isMulticast = op.getAllRanks();
  Layout layout = getLayout(op.getType());
  Type element = getRegisterType(op.getType()),
       word = getIntegerType(element.getIntOrFloatBitWidth());
  std::optional<std::string> operation =
      getOperationName(op.getKind(), element, target);
  std::string order =
      (stringifyMemoryOrder(op.getOrder()) + "." + getScope(op)).str();
  bool canForget = op->use_empty() && op.getKind() < AtomicKind::Exchange &&
                   llvm::is_contained(
                       {tile::MemoryOrder::Relaxed, tile::MemoryOrder::Release},
                       op.getOrder());
  GlobalTile tile(*this, op, layout);
  Value isFirst = isFirstHolder(layout);
  Fragment expected = op.getExpected() ? get(op.getExpected()) : Fragment(),
           olds;

  for (auto [index, operand] : llvm::enumerate(get(op.getTile()))) {
    Address address = tile.getAddress(index);
    if (isMulticast)
      address = getMulticastAddress(*this, op, address);
    Value active = bitAnd(tile.isActive(index), isFirst), old = zero(word);
    Fragment inputs{address.base, bitcast(operand, word)};
    if (!expected.empty())
      inputs.insert(inputs.begin() + 1, bitcast(expected[index], word));
    if (!operation)
      old =
          ifThenElse(
              active,
              [&] {
                return Fragment{updateByExchange(*this, op, address, operand)};
              },
              [&] { return Fragment{old}; })
              .front();
    else if (canForget)
      ptx(llvm::formatv("{3}red.{0}.global.{1} [$0+{2}], $1;", order,
                        *operation, address.offset,
                        isMulticast ? "multimem." : ""),
          inputs, {}, active);
    else
      old = updatePtx(llvm::formatv("atom.{0}.global.{1} $0, [$1+{2}], $2{3};",
                                    order, *operation, address.offset,
                                    expected.empty() ? "" : ", $3"),
                      old, inputs, active)
                .front();
    olds.push_back(bitcast(old, element));
  }
  set(op, olds);
  if (acquires(op))
    fenceAcquired(op);
}

} // namespace tilec::nvidia
