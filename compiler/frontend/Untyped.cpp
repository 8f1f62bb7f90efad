#include "compiler/frontend/Untyped.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::frontend {

bool isUntyped(const Object &object) {
  if (const auto *tile = object.as<Tile>())
    return !isFloat(tile->type) || tile->getTwin();
  if (const auto *view = object.as<View>())
    return !isFloat(view->type);
  if (const auto *tuple = object.as<Tuple>())
    return llvm::all_of(tuple->get(), isUntyped);
  return !object.isUnknown() &&
         !object.is<ElementType, Function, const Builtin *>();
}

static Object widen(const Object &object) {
  if (const auto *tuple = object.as<Tuple>()) {
    std::vector<Object> members;
    for (const Object &member : tuple->get())
      members.push_back(widen(member));
    return Tuple(std::move(members));
  }
  const auto *tile = object.as<Tile>();
  return tile && tile->getTwin()
             ? Tile{tile->getTwin(), ElementType::F64, tile->shape}
             : object;
}

Object computeWithTwin(Emitter &e, ArrayRef<Operand> operands,
                       function_ref<Object(ArrayRef<Operand>)> compute) {
  Object result = compute(operands);
  const auto *tile = result.as<Tile>();
  if (!tile || tile->type != ElementType::F32 ||
      !llvm::all_of(operands, isUntyped))
    return result;
  llvm::SaveAndRestore inF64(e.defaultFloat, ElementType::F64);
  Object wide =
      compute(llvm::map_to_vector<2>(operands, [](const Operand &each) {
        return Operand(widen(each), each.range);
      }));
  const auto *twin = wide.as<Tile>();
  return twin && twin->type == ElementType::F64 ? tile->withTwin(twin->value)
                                                : result;
}

} // namespace tilec::frontend
