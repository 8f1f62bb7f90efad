#ifndef TILEC_COMPILER_TARGETS_NVIDIA_INDICES_H
#define TILEC_COMPILER_TARGETS_NVIDIA_INDICES_H

#include "compiler/targets/nvidia/ThreadBuilder.h"

namespace tilec::nvidia {

/// The result of an elementwise op on tiles of positions, such as `n.index`,
/// with its 64-bit work done once for the thread. Empty for any other op.
Fragment emitOnIndices(ThreadBuilder &b, mlir::Operation &op,
                       ArrayRef<Fragment> operands);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_INDICES_H
