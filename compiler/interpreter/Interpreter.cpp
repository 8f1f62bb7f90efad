#include "compiler/interpreter/Interpreter.h"

#include "compiler/interpreter/Translator.h"

using namespace mlir;

namespace tilec::interpreter {

static LogicalResult bindArgument(Value parameter, const Argument &argument,
                                  Slot slot) {
  const auto *tensor = std::get_if<Tensor>(&argument);
  auto memory = dyn_cast<tile::MemoryType>(parameter.getType());
  if (const auto *list = std::get_if<List>(&argument)) {
    slot[0] = reinterpret_cast<Word>(list);
    return success(memory != nullptr);
  }
  if (!tensor && !memory) {
    slot[0] =
        std::get<Scalar>(argument).bits & getNumberType(parameter).getMask();
    return success();
  }
  if (!tensor || !memory || tensor->strides.size() != memory.getRank())
    return failure();
  slot[0] = reinterpret_cast<Word>(tensor->data);
  llvm::copy(tensor->strides, slot.begin() + 1);
  return success();
}

LogicalResult interpret(func::FuncOp kernel, ArrayRef<Argument> arguments,
                        const Options &options) {
  Translator translator(options);
  Block &body = kernel.front();
  translator.defineArguments(body);
  auto binds = [&](Value parameter, const Argument &argument) {
    return succeeded(
        bindArgument(parameter, argument, translator.get(parameter)));
  };
  if (!llvm::all_of_zip(body.getArguments(), arguments, binds))
    return emitError(kernel.getLoc(),
                     "the arguments do not match the kernel's parameters");
  FailureOr<Routine> routine = translator.translate(body);
  return failed(routine) ? failure() : routine->run();
}

} // namespace tilec::interpreter
