#include "compiler/host/PlanBuilder.h"

#include "dialects/tilegpu/TileGPUOps.h"

using namespace mlir;

namespace tilec::host {

std::optional<ElementType> getElementType(Type type, bool isSigned) {
  using enum ElementType;
  if (type.isInteger(1))
    return Bool;
  if (type.isInteger(8))
    return isSigned ? I8 : U8;
  if (type.isInteger(16))
    return isSigned ? I16 : U16;
  if (type.isInteger(32))
    return isSigned ? I32 : U32;
  if (type.isInteger(64) || type.isIndex())
    return isSigned ? I64 : U64;
  return TypeSwitch<Type, std::optional<ElementType>>(type)
      .Case([](Float8E4M3FNType) { return F8E4M3; })
      .Case([](Float8E5M2Type) { return F8E5M2; })
      .Case([](Float8E4M3FNUZType) { return F8E4M3FNUZ; })
      .Case([](Float8E5M2FNUZType) { return F8E5M2FNUZ; })
      .Case([](Float16Type) { return F16; })
      .Case([](BFloat16Type) { return BF16; })
      .Case([](Float32Type) { return F32; })
      .Case([](Float64Type) { return F64; })
      .Default(std::nullopt);
}

uint32_t PlanBuilder::getSize(Type type) {
  if (auto memory = dyn_cast<tile::MemoryType>(type))
    return 1 + memory.getRank();
  if (isa<tilegpu::TensorMapType>(type))
    return plan::kTensorMapRegisters;
  return getElementType(type) ? 1 : 0;
}

Register PlanBuilder::allocate(uint32_t count) {
  Register first = plan.registers.size();
  plan.registers.resize(first + count);
  return first;
}

Register PlanBuilder::getConstant(uint64_t bits) {
  auto [entry, isNew] = constants.try_emplace(bits, plan.registers.size());
  if (isNew)
    plan.registers.push_back(bits);
  return entry->second;
}

Register PlanBuilder::define(Value value) {
  return places[value] = allocate(getSize(value.getType()));
}

Register PlanBuilder::compute(Opcode opcode, ElementType type, Register a,
                              Register b, Register c) {
  Register result = allocate();
  append(plan::Compute{opcode, type, result, {a, b, c}});
  return result;
}

Register PlanBuilder::compare(uint8_t relations, ElementType type, Register a,
                              Register b) {
  Register result = allocate();
  append(plan::Compare{relations, type, result, a, b});
  return result;
}

Register PlanBuilder::convert(ElementType from, ElementType to,
                              Register source) {
  Register result = allocate();
  append(plan::Convert{from, to, result, source});
  return result;
}

Register PlanBuilder::select(Register condition, Register ifTrue,
                             Register ifFalse, uint32_t count) {
  Register result = allocate(count);
  append(plan::Copy{result, ifFalse, count});
  uint32_t skip = jumpUnless(condition);
  append(plan::Copy{result, ifTrue, count});
  land(skip);
  return result;
}

void PlanBuilder::assign(ValueRange targets, ValueRange sources) {
  // A source may be another's target, as when a loop swaps two values.
  SmallVector<plan::Copy> copies;
  for (auto [target, source] : llvm::zip_equal(targets, sources)) {
    uint32_t count = getSize(source.getType());
    Register held = allocate(count);
    append(plan::Copy{held, get(source), count});
    copies.push_back({get(target), held, count});
  }
  for (plan::Copy copy : copies)
    append(copy);
}

uint32_t PlanBuilder::jumpUnless(Register condition) {
  append(plan::JumpUnless{condition, 0});
  return getPosition() - 1;
}

void PlanBuilder::land(uint32_t jump) {
  std::get<plan::JumpUnless>(plan.steps[jump]).target = getPosition();
}

void PlanBuilder::jumpBack(uint32_t target) {
  append(plan::JumpUnless{getConstant(0), target});
}

void PlanBuilder::addInput(int parameter, Value value) {
  plan.inputs.push_back({parameter, define(value)});
}

} // namespace tilec::host
