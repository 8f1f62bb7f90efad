#ifndef TILEC_COMPILER_SCHEDULE_RUNAHEAD_H
#define TILEC_COMPILER_SCHEDULE_RUNAHEAD_H

#include "compiler/analysis/ProducerView.h"

namespace tilec {

/// What keeps a producer from fetching `load` ahead of the warps that compute,
/// and the cure. Empty if nothing does.
std::string refuseRunAhead(tile::LoadOp load, tile::GridOp grid,
                           const ProducerView &view);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_RUNAHEAD_H
