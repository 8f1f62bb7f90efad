#ifndef TILEC_COMPILER_ANALYSIS_GATHERS_H
#define TILEC_COMPILER_ANALYSIS_GATHERS_H

#include "dialects/tile/TileOps.h"

/// The gathers that need no trip of their whole source through shared memory.
namespace tilec {

/// The mask, if each position of `gather` takes the one at `position ^ mask`.
std::optional<int64_t> findButterflyMask(tile::GatherOp gather);

/// The tile of rank 1 that all the rows of the source of `gather` repeat, or
/// null.
mlir::Value findTable(tile::GatherOp gather);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_GATHERS_H
