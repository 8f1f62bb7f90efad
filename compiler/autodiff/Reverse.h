#ifndef TILEC_COMPILER_AUTODIFF_REVERSE_H
#define TILEC_COMPILER_AUTODIFF_REVERSE_H

#include "compiler/autodiff/Parameters.h"

namespace tilec::autodiff {

/// Reverse mode: appends to the kernel the reverse of each of its launches,
/// last first, and then drops all of the kernel that those do not need. `b`
/// stands before an op of no effect that starts it.
mlir::LogicalResult appendReverse(Builder &b,
                                  llvm::ArrayRef<TensorPair> tensors);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_REVERSE_H
