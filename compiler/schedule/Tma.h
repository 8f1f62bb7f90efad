#ifndef TILEC_COMPILER_SCHEDULE_TMA_H
#define TILEC_COMPILER_SCHEDULE_TMA_H

#include "compiler/schedule/Target.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// What TMA would put in a buffer for `load`. That is its tile, unless all that
/// happens to the tile is a reshape to a matrix, as from 2x8x8x64 to 128x64.
mlir::Value getDeliveredTile(tile::LoadOp load);

/// The most positions along one side of a box.
inline constexpr int64_t kLongestSide = 256;
/// The most bytes in one piece of a bulk store.
inline constexpr int64_t kStoreSlotBytes = 2048;

/// Whether TMA can do a load or store, bit for bit. A load's lengths are not
/// its concern: the positions past them arrive as they are in memory.
bool canUseTma(tile::AccessOpInterface access, const Target &target);

/// TMA stops only at a tensor's far edges, so it cannot always do a store that
/// may start below zero or end inside. Such a one gets this attribute, while
/// its offsets can still be told from the grid's indices.
inline constexpr llvm::StringLiteral kMayBeCutAttr = "tilegpu.may_be_cut";
bool mayBeCut(tile::AccessOpInterface store);

/// An access in a tensor map's order of dimensions, innermost first.
struct TmaAccess {
  mlir::Value map;
  llvm::SmallVector<mlir::Value> offsets;
  llvm::SmallVector<int64_t> axes;
};

/// Makes, on the host, the map through which `access` moves boxes of `rows`
/// rows of one of `buffer`'s slabs.
TmaAccess createTensorMap(tile::AccessOpInterface access,
                          tilegpu::BufferType buffer, int64_t rows);

/// The rows of each box that fills `buffer`, such that `parts` CTAs can each
/// fetch as many boxes. None if it cannot be cut so.
std::optional<int64_t> chooseBoxRows(tilegpu::BufferType buffer, int64_t parts);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_TMA_H
