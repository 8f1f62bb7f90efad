#ifndef TILEC_COMPILER_AUTODIFF_FORWARD_H
#define TILEC_COMPILER_AUTODIFF_FORWARD_H

#include "compiler/autodiff/Parameters.h"

namespace tilec::autodiff {

/// Forward mode: each op that varies gets its tangent beside it, in the same
/// grids and loops. `b` stands before an op of no effect that starts the kernel.
void addTangents(Builder &b, llvm::ArrayRef<TensorPair> tensors);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_FORWARD_H
