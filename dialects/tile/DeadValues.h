#ifndef TILEC_DIALECTS_TILE_DEADVALUES_H
#define TILEC_DIALECTS_TILE_DEADVALUES_H

#include "mlir/IR/Block.h"

namespace tilec::tile {

using IsLive = llvm::function_ref<bool(mlir::Operation *)>;

/// Removes from a kernel's body the ops, results and loop-carried values that
/// no effect depends on. Unlike a canonicalization this folds nothing, so the
/// interpreter runs what the author wrote.
///
/// `matters` may say which grids and which ops with effects count. It is asked
/// again whenever more ops have been found live.
void removeDeadValues(
    mlir::Block &body,
    llvm::function_ref<bool(mlir::Operation *, IsLive)> matters = nullptr);

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_DEADVALUES_H
