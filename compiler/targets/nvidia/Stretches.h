#ifndef TILEC_COMPILER_TARGETS_NVIDIA_STRETCHES_H
#define TILEC_COMPILER_TARGETS_NVIDIA_STRETCHES_H

#include "compiler/targets/nvidia/Lowering.h"

namespace tilec::nvidia {

/// Lowers all of `block` but its terminator.
///
/// LLVM and ptxas take more than linear time over a basic block, and over the
/// addresses that they work out before a loop. So a block with very many
/// accesses is cut into stretches that share neither. Each is too long for that
/// to slow it.
void lowerInStretches(Lowering &b, mlir::Block &block);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_STRETCHES_H
