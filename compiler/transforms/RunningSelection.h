#ifndef TILEC_COMPILER_TRANSFORMS_RUNNINGSELECTION_H
#define TILEC_COMPILER_TRANSFORMS_RUNNINGSELECTION_H

#include "dialects/tile/TileBuilder.h"

namespace tilec {

/// A loop that keeps its best few sorts them with each new chunk. Soon nearly
/// all of a chunk is worse than the worst that is kept, and only the rest need
/// be ranked. If `sort` is such, and only its first `used` are read, this
/// leaves it to run only where too many are better.
///
/// `order` gives the integers whose unsigned order is that of its keys.
void filterRunningSelection(
    tile::SortOp sort, int64_t used,
    llvm::function_ref<mlir::Value(TileBuilder &, mlir::Value)> order);

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_RUNNINGSELECTION_H
