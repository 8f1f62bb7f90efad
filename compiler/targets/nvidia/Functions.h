#ifndef TILEC_COMPILER_TARGETS_NVIDIA_FUNCTIONS_H
#define TILEC_COMPILER_TARGETS_NVIDIA_FUNCTIONS_H

#include "compiler/targets/nvidia/ThreadBuilder.h"

namespace tilec::nvidia {

/// One element of a `math` op, a float division or a float remainder, as
/// accurately as the op asks. Only precise functions and those of `f64` call
/// libdevice.
Value emitFunction(ThreadBuilder &b, mlir::Operation &op, ValueRange operands);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_FUNCTIONS_H
