/// What a loop carries, for a loop that runs through its iterations backward.
///
/// A slot holds the state before each iteration whose number is a prefix of the
/// wanted one's binary digits, and the count of ones picks the slot. For 22,
/// which is 10110, those are 0, 16, 20 and 22. To get to 21 the loop runs on
/// from 20, and to get from 20 to 19 it runs on from 16. So n iterations take
/// log2(n) states, and about n log2(n) / 2 steps, however n came about.

#ifndef TILEC_COMPILER_AUTODIFF_CHECKPOINTS_H
#define TILEC_COMPILER_AUTODIFF_CHECKPOINTS_H

#include "compiler/autodiff/Tensors.h"

namespace tilec::autodiff {

class Checkpoints {
public:
  /// The state after the iteration with a number, from the state before it.
  using Step = llvm::function_ref<llvm::SmallVector<Value>(
      Value number, mlir::ValueRange state)>;

  /// `b` stands before the backward loop. Each value has its `lengths`.
  Checkpoints(Builder &b, mlir::ValueRange initial,
              llvm::ArrayRef<Lengths> lengths, Value trips);

  /// The state before the iteration `number`. It must be asked for each in
  /// turn, from the last.
  llvm::SmallVector<Value> restore(Builder &b, Value number, Step step) const;

private:
  Place locate(Builder &b, size_t value, Value number) const;
  void save(Builder &b, Value number, mlir::ValueRange state) const;

  Value trips;
  llvm::SmallVector<Lengths> lengths;
  llvm::SmallVector<Tensor> slots;
};

/// Remarks on the bytes of those that are left.
void reportCheckpoints(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_CHECKPOINTS_H
