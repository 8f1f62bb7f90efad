/// Floats that have no type of their own.
///
/// `1 / N`, `sqrt(n.index)` and `where(mask, 0.1, 0.2)` are made of integers
/// and constants alone. They are `f32` by default, but keep all their digits if
/// they meet an `f64`. So each is built in both types, and the tile of `f32`
/// carries its twin. Whichever goes unused is dead code.

#ifndef TILEC_COMPILER_FRONTEND_UNTYPED_H
#define TILEC_COMPILER_FRONTEND_UNTYPED_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

/// Whether nothing in `object` names a type of float.
bool isUntyped(const Object &object);

/// Runs `compute`, which has no effects. If that makes `f32` of untyped
/// `operands`, runs it again in `f64`, for the twin.
Object
computeWithTwin(Emitter &e, llvm::ArrayRef<Operand> operands,
                llvm::function_ref<Object(llvm::ArrayRef<Operand>)> compute);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_UNTYPED_H
