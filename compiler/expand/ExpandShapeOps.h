#ifndef TILEC_COMPILER_EXPAND_EXPANDSHAPEOPS_H
#define TILEC_COMPILER_EXPAND_EXPANDSHAPEOPS_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Replaces a reshape, slice, concatenation or butterfly by a trip through
/// shared memory. The pass leaves these alone, since with the right layouts
/// they are free.
void expandThroughShared(mlir::Operation *op);

/// Makes a scalar load or atomic work on a tile of one element, whose result
/// can then be passed from one thread to all.
void widenToTile(tile::AccessOpInterface access);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_EXPANDSHAPEOPS_H
