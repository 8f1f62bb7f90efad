#ifndef TILEC_TOOLS_TILEC_VIEWS_H
#define TILEC_TOOLS_TILEC_VIEWS_H

#include "runtime/kernel/TensorView.h"

#include "llvm/ADT/StringRef.h"

namespace tilec::cli {

/// Applies a chain such as `[1:, ::2].T`. Indices and slices are NumPy's, and
/// an entry `*5` adds a dimension of extent 5 and stride 0. Throws an `Error`
/// that says what is wrong, and leaves naming the argument to the caller.
TensorView applyViews(TensorView view, llvm::StringRef text);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_VIEWS_H
