// These are inline PTX because LLVM's `atomicrmw` loses its order and scope.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;
using tilec::tile::AtomicKind;

namespace tilec::nvidia {

/// Its order, scope and space, such as `relaxed.gpu.global`.
static std::string getQualifiers(tile::AtomicOp op, Address address) {
  StringRef scope = op.getSystemScope() ? ".sys.global" : ".gpu.global";
  return (stringifyMemoryOrder(op.getOrder()) +
          (address.isShared() ? ".cta.shared" : scope))
      .str();
}

std::optional<std::string> PtxEmitter::getOperationName(AtomicKind kind,
                                                        Type type) const {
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

Value PtxEmitter::updateAtomically(tile::AtomicOp op, Address address,
                                   Value operand, Value expected,
                                   Value predicate) {
  if (op.getAllRanks())
    requirePtx(81); // For `multimem`.
  std::optional<std::string> operation =
      getOperationName(op.getKind(), operand.getType());
  if (!operation)
    return {};
  std::string order = getQualifiers(op, address);
  bool canForget = op->use_empty() && op.getKind() < AtomicKind::Exchange &&
                   llvm::is_contained(
                       {tile::MemoryOrder::Relaxed, tile::MemoryOrder::Release},
                       op.getOrder());
  Type word = b.getIntegerType(operand.getType().getIntOrFloatBitWidth());
  Value old = b.zero(word);
  Fragment inputs{address.base, b.bitcast(operand, word)};
  if (expected)
    inputs.insert(inputs.begin() + 1, b.bitcast(expected, word));
  if (canForget) {
    ptx(b,
        formatv("{3}red.{0}.{1} [$0+{2}], $1;", order, *operation,
                address.offset, op.getAllRanks() ? "multimem." : ""),
        inputs, {}, predicate);
    return old;
  }
  return updatePtx(b,
                   formatv("atom.{0}.{1} $0, [$1+{2}], $2{3};", order,
                           *operation, address.offset, expected ? ", $3" : ""),
                   old, inputs, predicate)
      .front();
}

bool PtxEmitter::addsVectors(tile::AtomicOp op, Address address) {
  return target.capability >= 90 && !address.isShared() &&
         getElementTypeOrSelf(op.getTile()).isF32();
}

void PtxEmitter::addVector(tile::AtomicOp op, Address address,
                           ValueRange elements) {
  requirePtx(81);
  Fragment inputs{address.base};
  llvm::append_range(inputs, elements);
  ptx(b,
      formatv("red.{0}.add.v{1}.f32 [$0+{2}], {3};", getQualifiers(op, address),
              elements.size(), address.offset,
              listOperands(1, elements.size())),
      inputs);
}

Value PtxEmitter::compareAndSwap(tile::AtomicOp op, Address address,
                                 Value expected, Value desired) {
  Type word = expected.getType();
  std::string text = formatv("atom.{0}.cas.b{1} $0, [$1+{2}], $2, $3;",
                             getQualifiers(op, address),
                             word.getIntOrFloatBitWidth(), address.offset);
  return ptx(b, text, {address.base, expected, desired}, word).front();
}

} // namespace tilec::nvidia
