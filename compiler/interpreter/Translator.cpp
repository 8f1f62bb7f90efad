#include "compiler/interpreter/Translator.h"

#include "compiler/interpreter/native/Rearrange.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::interpreter {

NumberType getNumberType(Type type) {
  Type element = getElementTypeOrSelf(type);
  auto kind =
      llvm::TypeSwitch<Type, NumberType::Kind>(element)
          .Case([](Float8E4M3FNType) { return NumberType::F8E4M3; })
          .Case([](Float8E5M2Type) { return NumberType::F8E5M2; })
          .Case([](Float8E4M3FNUZType) { return NumberType::F8E4M3FNUZ; })
          .Case([](Float8E5M2FNUZType) { return NumberType::F8E5M2FNUZ; })
          .Case([](Float16Type) { return NumberType::F16; })
          .Case([](BFloat16Type) { return NumberType::BF16; })
          .Case([](Float32Type) { return NumberType::F32; })
          .Case([](Float64Type) { return NumberType::F64; })
          .Default(NumberType::Integer);
  return {kind, element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64};
}

void copySlots(ArrayRef<Slot> from, ArrayRef<Slot> to) {
  for (auto [source, target] : llvm::zip_equal(from, to))
    llvm::copy(source, target.begin());
}

size_t Translator::countWords(Type type) const {
  if (auto memory = dyn_cast<tile::MemoryType>(type))
    return 1 + memory.getRank();
  return lanes * llvm::product_of(tile::getShape(type));
}

Slot Translator::allocate(size_t count) {
  SmallVector<Word *> &unused = freeBySize[count];
  if (unused.empty())
    return storage.emplace_back(count);
  return {unused.pop_back_val(), count};
}

Slot Translator::define(Value value) {
  Slot slot = slots[value] = allocate(countWords(value.getType()));
  if (isa<tile::MemoryType>(value.getType()))
    liveTensors.insert(slot.data());
  return slot;
}

Slot Translator::borrow(size_t count) {
  return borrowed.emplace_back(allocate(count));
}

SmallVector<Slot> Translator::defineArguments(Block &block) {
  for (Value argument : block.getArguments())
    borrowed.push_back(define(argument));
  return get(block.getArguments());
}

SmallVector<Slot> Translator::get(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) { return get(value); });
}

Word *Translator::getRepeated(Value value, size_t count) {
  Slot slot = get(value);
  if (slot.size() == count)
    return slot.data();
  Word *repeated = borrow(count).data();
  emit([=] { fill(repeated, count, slot.front()); });
  return repeated;
}

/// The op of its own block after which `result` is no longer needed.
static Operation *findLastUser(OpResult result) {
  Operation *last = result.getOwner();
  // A view keeps its scratch alive.
  for (Value view : tile::listViews(result)) {
    for (Operation *user : view.getUsers()) {
      user = last->getBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(user))
        last = user;
    }
  }
  return last;
}

LogicalResult Translator::translate(Operation *op) {
  for (auto family : {translateShapeOp, translateComputeOp, translateMemoryOp,
                      translateKernelOp})
    if (Translation outcome = family(*this, op))
      return *outcome;
  return emitError(op->getLoc())
         << "the interpreter cannot run '" << op->getName() << "'";
}

FailureOr<Routine> Translator::translate(Block &block, ArrayRef<Slot> yielded) {
  Routine translated;
  llvm::SaveAndRestore inRoutine(routine, &translated);
  DenseMap<Operation *, SmallVector<Slot, 2>> dying;
  for (Operation &op : block) {
    llvm::SaveAndRestore inOp(borrowed, {});
    for (OpResult result : op.getResults())
      dying[findLastUser(result)].push_back(define(result));
    if (op.hasTrait<OpTrait::IsTerminator>()) {
      SmallVector<Slot> values;
      for (auto [value, slot] : llvm::zip_equal(op.getOperands(), yielded))
        values.emplace_back(getRepeated(value, slot.size()), slot.size());
      emit([values, to = llvm::to_vector(yielded)] { copySlots(values, to); });
    } else if (failed(translate(&op))) {
      return failure();
    }
    for (Slot slot : llvm::concat<Slot>(dying[&op], borrowed)) {
      freeBySize[slot.size()].push_back(slot.data());
      liveTensors.erase(slot.data());
    }
  }
  return translated;
}

} // namespace tilec::interpreter
