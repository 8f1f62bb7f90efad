/// The slices and reshapes that host code takes of tensors. Each is a
/// `tile.view`, whose type keeps the facts that hold for every call.

#ifndef TILEC_COMPILER_FRONTEND_HOSTVIEWS_H
#define TILEC_COMPILER_FRONTEND_HOSTVIEWS_H

#include "compiler/frontend/Access.h"

namespace tilec::frontend {

/// `tensor[indices]`, for indices that do not name one element.
Object sliceTensor(Emitter &e, const Operand &tensor,
                   llvm::ArrayRef<Index> indices);

/// `reshape(tensor, shape)`. `advice` ends the message of a launch whose
/// strides do not allow it.
Object reshapeTensor(Emitter &e, const Operand &tensor, const Operand &shape,
                     llvm::StringRef advice = "");

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_HOSTVIEWS_H
