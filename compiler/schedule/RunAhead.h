#ifndef TILEC_COMPILER_SCHEDULE_RUNAHEAD_H
#define TILEC_COMPILER_SCHEDULE_RUNAHEAD_H

#include "compiler/analysis/ProducerView.h"
#include "compiler/schedule/Schedule.h"

namespace tilec {

/// What keeps a producer from fetching `load` ahead of the warps that compute,
/// and the cure. Empty if nothing does.
std::string refuseRunAhead(tile::LoadOp load, tile::GridOp grid,
                           const ProducerView &view);

/// Whether the warps that compute can start `load` an iteration early.
bool canFetchAhead(tile::LoadOp load, tile::GridOp grid,
                   const Schedule &schedule);

/// Whether the warps that compute can send `load` through a ring by themselves,
/// some iterations early.
bool canFillOwnRing(tile::LoadOp load, tile::GridOp grid);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_RUNAHEAD_H
