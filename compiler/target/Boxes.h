#ifndef TILEC_COMPILER_TARGET_BOXES_H
#define TILEC_COMPILER_TARGET_BOXES_H

#include "dialects/tilegpu/TileGPUOps.h"

/// How a tile lies in the buffer that a copy fills. A bulk copy moves it as
/// boxes: some rows of one slab.
namespace tilec {

/// Whether a tile of over two axes can move as the matrix of its last axis by
/// all the others, which is how a box is laid out.
bool canMergeRows(tile::AccessOpInterface access);

/// What a copy would put in a buffer for `load`. That is its tile, unless all
/// that happens to the tile is a reshape to a matrix, as 2x8x8x64 to 128x64.
mlir::Value getDeliveredTile(tile::LoadOp load);

/// Whether that is the only way for a bulk copy to deliver it, as it has more
/// than two axes.
bool arrivesAsOneBox(tile::LoadOp load);
tilegpu::BufferType getDeliveryBuffer(tile::LoadOp load);

/// The axis of `tile` that is cheapest to make contiguous.
unsigned getNaturalInnerAxis(mlir::Value tile);

/// The rows of each box that fills `buffer`, such that `parts` CTAs can each
/// fetch as many boxes. None if it cannot be cut so.
std::optional<int64_t> chooseBoxRows(tilegpu::BufferType buffer, int64_t parts);

/// How the producer's threads share out a copy, and so its index tiles.
tilegpu::Layout getCopyLayout(tilegpu::CopyOp copy);

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_BOXES_H
