#ifndef TILEC_COMPILER_EXPAND_PLANEXCHANGES_H
#define TILEC_COMPILER_EXPAND_PLANEXCHANGES_H

#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// Makes the warps of reductions meet less often, and at less cost. The tiles
/// must have their layouts.
void planExchanges(tilegpu::ProgramOp program);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_PLANEXCHANGES_H
