#ifndef TILEC_COMPILER_AUTODIFF_BATCH_H
#define TILEC_COMPILER_AUTODIFF_BATCH_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

/// An argument with one more dimension, the first, and its extent: that of the
/// batch, or 1 if the tensor serves all of it.
struct BatchedTensor {
  Value memory, extent;
};

/// Gives each launch of `kernel` a first axis of `batch` items, and each tensor
/// a first dimension. The `tensors` have it already, but are used as if not.
void addBatchAxis(mlir::func::FuncOp kernel, Value batch,
                  llvm::ArrayRef<BatchedTensor> tensors);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_BATCH_H
