/// What `--check` means by agreeing.

#ifndef TILEC_TOOLS_TILEC_COMPARE_H
#define TILEC_TOOLS_TILEC_COMPARE_H

#include "runtime/kernel/TensorView.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::cli {

/// The tolerance of the coarsest float type that `kernel` rounds anything to.
double findTolerance(mlir::func::FuncOp kernel);

/// Says how two tensors with one layout differ, unless they agree. Integers
/// must be equal, and so must NaNs and infinities. Other floats must have
/// `|got - want| <= tolerance * (|want| + rms(want))`, or be neighbours.
std::optional<std::string>
findMismatch(const TensorView &got, const TensorView &want, double tolerance);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_COMPARE_H
