#ifndef TILEC_COMPILER_AUTODIFF_NORMALIZE_H
#define TILEC_COMPILER_AUTODIFF_NORMALIZE_H

#include "dialects/tile/TileOps.h"

namespace tilec::autodiff {

/// Replaces inline PTX by the arithmetic that it stands for.
void takeMeanings(mlir::Operation *root);

/// Leaves both modes fewer kinds of op to know.
void normalize(mlir::func::FuncOp kernel);

/// Gives reverse mode loops whose iterations can be counted, and work items
/// that hold all their arithmetic.
void normalizeForReverse(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_NORMALIZE_H
