#ifndef TILEC_COMPILER_AUTODIFF_PARAMETERS_H
#define TILEC_COMPILER_AUTODIFF_PARAMETERS_H

#include "compiler/autodiff/Tensors.h"

namespace tilec::autodiff {

/// One of the original kernel's tensors, in the kernel that is derived from it.
struct TensorPair {
  /// An argument, or a scratch that stands in for one.
  Tensor primal;
  /// The arguments that hold the tangent or the gradient of what it holds
  /// before the call, and after. Either may be null, and they may be the same.
  Value before, after;
};

/// Those whose derivatives come in or are asked for.
inline llvm::SmallVector<Value> listVaried(llvm::ArrayRef<TensorPair> tensors) {
  llvm::SmallVector<Value> varied;
  for (const TensorPair &pair : tensors)
    if (pair.before)
      varied.push_back(tile::getStorage(pair.primal.memory));
  return varied;
}

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_PARAMETERS_H
