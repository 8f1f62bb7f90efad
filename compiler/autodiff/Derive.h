/// Makes a kernel of another, in the `tile` dialect: its reverse or forward
/// derivative, or its batched form. docs/gradients.md says what they compute.

#ifndef TILEC_COMPILER_AUTODIFF_DERIVE_H
#define TILEC_COMPILER_AUTODIFF_DERIVE_H

#include "compiler/autodiff/Signatures.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::autodiff {

/// Turns `kernel`, the variant of `original` that `getOriginalVariant` gives,
/// into the `variant` of the kernel that is `derived` from it. `isLast` says
/// that no differentiation will follow. The user's faults are diagnostics.
mlir::LogicalResult derive(mlir::func::FuncOp kernel, const Signature &original,
                           const Signature &derived, Derivation derivation,
                           const Specialization &variant, bool isLast);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_DERIVE_H
