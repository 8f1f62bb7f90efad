#ifndef TILEC_COMPILER_EXPAND_CLAIMITEMS_H
#define TILEC_COMPILER_EXPAND_CLAIMITEMS_H

#include "compiler/schedule/Schedule.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// Moves the items of `grid`, and of its inner grid, into a loop at `b`, in a
/// program that is claiming.
void claimItems(TileBuilder &b, tile::GridOp grid, const Schedule &schedule,
                tilegpu::ProgramOp program);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_CLAIMITEMS_H
