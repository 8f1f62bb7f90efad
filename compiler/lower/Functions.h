#ifndef TILEC_COMPILER_LOWER_FUNCTIONS_H
#define TILEC_COMPILER_LOWER_FUNCTIONS_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// One element of a `math` op, a float division or a float remainder, as
/// accurately as the op asks. Only precise functions and those of `f64` call
/// the GPU's library.
Value emitFunction(Emitter &gpu, mlir::Operation &op, ValueRange operands);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_FUNCTIONS_H
