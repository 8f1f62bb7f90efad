#include "compiler/targets/nvidia/InlinePtx.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace tilec::nvidia {

static StringRef getConstraint(Type type) {
  if (type.isFloat())
    return type.isF32() ? "f" : "d";
  if (type.isInteger(1))
    return "b";
  if (type.isInteger(16))
    return "h";
  return type.isInteger(32) ? "r" : "l";
}

static Fragment emitAsm(ThreadBuilder &b, std::string text, TypeRange outputs,
                        ValueRange inputs, ValueRange initial, Value predicate,
                        bool hasEffects) {
  Fragment operands(inputs);
  if (predicate && !matchPattern(predicate, m_One())) {
    text = formatv("@${0} {1}", outputs.size() + inputs.size(), text);
    operands.push_back(predicate);
  }
  SmallVector<std::string> constraints;
  for (Type type : outputs)
    constraints.push_back(("=" + getConstraint(type)).str());
  for (Value operand : operands)
    constraints.push_back(getConstraint(operand.getType()).str());
  for (auto [index, value] : llvm::enumerate(initial)) {
    constraints.push_back(std::to_string(index));
    operands.push_back(value);
  }
  if (hasEffects)
    constraints.emplace_back("~{memory}");

  Type type = outputs.empty() ? Type() : outputs.front();
  if (outputs.size() > 1)
    type = LLVM::LLVMStructType::getLiteral(b.getContext(),
                                            llvm::to_vector(outputs));
  auto op = LLVM::InlineAsmOp::create(
      b, type, operands, text, llvm::join(constraints, ","), hasEffects,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      LLVM::AsmDialectAttr(), ArrayAttr());
  if (outputs.size() <= 1)
    return op->getResults();
  return llvm::map_to_vector(
      llvm::seq<int64_t>(outputs.size()), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, op.getRes(), index);
      });
}

Fragment ptx(ThreadBuilder &b, const Twine &text, ValueRange inputs,
             TypeRange outputs, Value predicate) {
  return emitAsm(b, text.str(), outputs, inputs, {}, predicate,
                 /*hasEffects=*/true);
}

Fragment updatePtx(ThreadBuilder &b, const Twine &text, ValueRange initial,
                   ValueRange inputs, Value predicate) {
  return emitAsm(b, text.str(), initial.getTypes(), inputs, initial, predicate,
                 /*hasEffects=*/true);
}

Value purePtx(ThreadBuilder &b, const Twine &text, Type output,
              ValueRange inputs) {
  return emitAsm(b, text.str(), output, inputs, {}, {}, /*hasEffects=*/false)
      .front();
}

std::string listOperands(size_t first, size_t count) {
  auto names =
      llvm::map_range(llvm::seq(first, first + count),
                      [](size_t index) { return "$" + std::to_string(index); });
  return "{" + llvm::join(llvm::to_vector(names), ", ") + "}";
}

} // namespace tilec::nvidia
