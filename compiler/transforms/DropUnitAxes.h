#ifndef TILEC_COMPILER_TRANSFORMS_DROPUNITAXES_H
#define TILEC_COMPILER_TRANSFORMS_DROPUNITAXES_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Takes the axes of size 1 from the tiles of `grid`, and leaves dead ops.
void dropUnitAxes(tile::GridOp grid);

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_DROPUNITAXES_H
