#ifndef TILEC_COMPILER_SCHEDULE_EXPANDSHAPEOPS_H
#define TILEC_COMPILER_SCHEDULE_EXPANDSHAPEOPS_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Replaces a reshape by a trip through shared memory. The pass leaves
/// reshapes alone, since with the right layouts they are free.
void expandReshape(tile::ReshapeOp reshape);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_EXPANDSHAPEOPS_H
