#ifndef TILEC_COMPILER_AUTODIFF_SLOPES_H
#define TILEC_COMPILER_AUTODIFF_SLOPES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::autodiff {

/// Replaces each `diff.derivative` by its arithmetic. `isLast` says that the
/// kernel itself will not be differentiated. The user's faults are diagnostics.
mlir::LogicalResult expandDerivatives(mlir::func::FuncOp kernel, bool isLast);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_SLOPES_H
