#ifndef TILEC_COMPILER_LOWER_EXPONENTIALS_H
#define TILEC_COMPILER_LOWER_EXPONENTIALS_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// What the exponential `op` gives for two `f32`s, from the ALUs alone. It is
/// as accurate as the op's usual form.
Fragment exponentiatePair(Emitter &gpu, mlir::Operation &op, ValueRange pair);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_EXPONENTIALS_H
