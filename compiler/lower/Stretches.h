#ifndef TILEC_COMPILER_LOWER_STRETCHES_H
#define TILEC_COMPILER_LOWER_STRETCHES_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// Lowers all of `block` but its terminator.
///
/// LLVM and assemblers take more than linear time over a basic block, and over
/// the addresses that they work out before a loop. So a block with very many
/// accesses is cut into stretches that share neither. Each is too long for that
/// to slow it.
void lowerInStretches(Emitter &gpu, mlir::Block &block, LowerOp lowerOp);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_STRETCHES_H
