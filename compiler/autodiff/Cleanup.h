#ifndef TILEC_COMPILER_AUTODIFF_CLEANUP_H
#define TILEC_COMPILER_AUTODIFF_CLEANUP_H

#include "dialects/tile/TileOps.h"

namespace tilec::autodiff {

/// Removes all that no argument's contents and no assertion depend on, stores
/// to scratch too. Each of `overwrites` is a store that replaces a whole
/// tensor.
void removeUnneeded(mlir::func::FuncOp kernel,
                    llvm::ArrayRef<tile::StoreOp> overwrites = {});

/// The same, between foldings.
void simplify(mlir::func::FuncOp kernel);

/// Moves `load` into a branch, if its other uses have gone.
void sinkIntoBranch(tile::LoadOp load);

/// Leaves in a clone only what computes its results from memory that stays as
/// it is. The results of atomics become zeros.
void dropEffects(mlir::Operation *clone);

/// Removes the ops of the `diff` dialect that were meant for the
/// differentiation just made, or after the last one, for any.
void retireDeclarations(mlir::Operation *root, bool isLast);

/// Reports a `diff.missing` that simplifying has left, and so is needed.
mlir::LogicalResult refuseMissing(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_CLEANUP_H
