#ifndef TILEC_COMPILER_AUTODIFF_FORWARD_H
#define TILEC_COMPILER_AUTODIFF_FORWARD_H

#include "compiler/autodiff/Parameters.h"

namespace tilec::autodiff {

/// Forward mode: each op that varies gets its tangent beside it, in the same
/// grids and loops. `b` stands before an op of no effect that starts the
/// kernel.
void addTangents(Builder &b, llvm::ArrayRef<TensorPair> tensors);

/// The same for a function of one value, whose tangent is 1. Returns that of
/// what it yields, and leaves `b` before the yield.
Value addTangents(Builder &b, mlir::Block &function);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_FORWARD_H
