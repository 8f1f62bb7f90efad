#ifndef TILEC_COMPILER_ANALYSIS_ITEMORDER_H
#define TILEC_COMPILER_ANALYSIS_ITEMORDER_H

#include "dialects/tile/TileOps.h"

/// What orders the accesses of a work item, among themselves and against those
/// of other items.
namespace tilec {

/// Whether `op` is a wait, or an atomic that acquires.
bool acquires(mlir::Operation *op);
/// Whether `op` is a signal, or another atomic that releases.
bool releases(mlir::Operation *op);

/// Whether `test` holds for `root` or for an op in it.
bool anyWithin(mlir::Operation *root,
               llvm::function_ref<bool(mlir::Operation *)> test);

/// Whether one work item may run `first` and then `second`, two ops of a grid.
bool mayPrecede(mlir::Operation *first, mlir::Operation *second);

/// Whether `access` may cross a link, to another rank's copy of a `Peers`.
bool mayReachPeer(tile::AccessOpInterface access);

/// Whether two accesses of one work item are known to share no element: their
/// indices are a constant apart in some dimension, or name different ranks.
bool areApart(tile::AccessOpInterface first, tile::AccessOpInterface second);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_ITEMORDER_H
