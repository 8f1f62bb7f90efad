#ifndef TILEC_COMPILER_ANALYSIS_SCALES_H
#define TILEC_COMPILER_ANALYSIS_SCALES_H

#include "dialects/tile/TileOps.h"

/// Dots of block-scaled matrices.
namespace tilec {

/// What the operands of `dot` come from, if they are `a` and `b.T` for two such
/// matrices. Otherwise empty.
llvm::SmallVector<tile::ScaledOp, 2> findScaled(tile::DotOp dot);

/// The left operand as a matrix unit reads it: its codes, if it has scales.
mlir::Value getStoredLeft(tile::DotOp dot);

/// Puts its meaning in the place of each in `root`.
void expandScaled(mlir::Operation *root);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_SCALES_H
