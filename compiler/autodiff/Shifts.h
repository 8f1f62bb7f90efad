#ifndef TILEC_COMPILER_AUTODIFF_SHIFTS_H
#define TILEC_COMPILER_AUTODIFF_SHIFTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::autodiff {

/// A level that is subtracted only to keep exponentials in range cancels in the
/// end, so its derivative is rounding noise. Where that is proven, the level
/// becomes a constant.
void holdCancellingShifts(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_SHIFTS_H
