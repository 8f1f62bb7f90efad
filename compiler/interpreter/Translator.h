/// Turns IR into closures, once, so that running it never looks at the IR.
///
/// Shapes are constant and nothing recurses, so each value gets its words when
/// it is translated, and closures hold plain pointers to them. The words pass
/// to another value after the last use.

#ifndef TILEC_COMPILER_INTERPRETER_TRANSLATOR_H
#define TILEC_COMPILER_INTERPRETER_TRANSLATOR_H

#include "compiler/interpreter/Interpreter.h"
#include "compiler/interpreter/native/Numbers.h"
#include "dialects/tile/TileOps.h"

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <vector>

namespace tilec::interpreter {

/// A scalar, a tile in row-major order, or a tensor's address and strides.
using Slot = std::span<Word>;

/// What a block does.
struct Routine {
  std::vector<std::function<mlir::LogicalResult()>> steps;

  mlir::LogicalResult run() const {
    for (const auto &step : steps)
      if (mlir::failed(step()))
        return mlir::failure();
    return mlir::success();
  }
};

/// The type of the elements of a scalar or tile.
NumberType getNumberType(mlir::Type type);
inline NumberType getNumberType(mlir::Value value) {
  return getNumberType(value.getType());
}

class Translator {
public:
  explicit Translator(const Options &options) : options(options) {}

  /// Translates `block`, which ends by copying what its terminator takes to
  /// `yielded`. Its arguments must have been defined.
  mlir::FailureOr<Routine> translate(mlir::Block &block,
                                     llvm::ArrayRef<Slot> yielded = {});

  /// Gives words to the arguments of a block of the op being translated.
  llvm::SmallVector<Slot> defineArguments(mlir::Block &block);
  /// Words that belong to the op being translated, and only while it runs.
  Slot borrow(size_t count);

  Slot get(mlir::Value value) const { return slots.at(value); }
  llvm::SmallVector<Slot> get(mlir::ValueRange values) const;
  /// Null for an operand that is left out.
  Word *getWords(mlir::Value value) const {
    return value ? get(value).data() : nullptr;
  }
  /// The words of `value`, repeated to `count` if it is a scalar.
  Word *getRepeated(mlir::Value value, size_t count);

  /// Where the address is of each tensor that the op being translated, or a
  /// later one, may need.
  const std::set<const Word *> &getLiveTensors() const { return liveTensors; }

  /// Adds a step, which returns nothing or a `LogicalResult`.
  template <typename Step>
  void emit(Step step) {
    if constexpr (std::is_void_v<decltype(step())>)
      routine->steps.emplace_back([step = std::move(step)]() mutable {
        step();
        return mlir::success();
      });
    else
      routine->steps.emplace_back(std::move(step));
  }

  const Options &options;
  /// How many words a scalar gets. A combiner runs several lanes at once.
  size_t lanes = 1;
  /// The memory of the scratch tensors that steps have made.
  std::vector<std::shared_ptr<char>> scratch;

private:
  mlir::LogicalResult translate(mlir::Operation *op);
  Slot allocate(size_t count);
  Slot define(mlir::Value value);
  size_t countWords(mlir::Type type) const;

  Routine *routine = nullptr;
  llvm::DenseMap<mlir::Value, Slot> slots;
  llvm::SmallVector<Slot> borrowed;
  std::set<const Word *> liveTensors;
  std::deque<std::vector<Word>> storage;
  llvm::DenseMap<size_t, llvm::SmallVector<Word *>> freeBySize;
};

/// Copies each slot to its counterpart.
void copySlots(llvm::ArrayRef<Slot> from, llvm::ArrayRef<Slot> to);

/// Each of these translates an op of its family, whose results already have
/// their words, and gives nothing for any other op.
using Translation = std::optional<mlir::LogicalResult>;
Translation translateComputeOp(Translator &translator, mlir::Operation *op);
Translation translateKernelOp(Translator &translator, mlir::Operation *op);
Translation translateMemoryOp(Translator &translator, mlir::Operation *op);
Translation translateShapeOp(Translator &translator, mlir::Operation *op);

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_TRANSLATOR_H
