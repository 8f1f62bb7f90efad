#ifndef TILEC_COMPILER_FRONTEND_DEADVALUES_H
#define TILEC_COMPILER_FRONTEND_DEADVALUES_H

#include "mlir/IR/Block.h"

namespace tilec::frontend {

/// Removes from a kernel's body the ops, results and loop-carried values that
/// no effect depends on. Joins pass every name that might be read, and most
/// never are. Unlike a canonicalization this folds nothing, so the interpreter
/// runs what the author wrote.
void removeDeadValues(mlir::Block &body);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_DEADVALUES_H
