#ifndef TILEC_COMPILER_COST_COUNT_H
#define TILEC_COMPILER_COST_COUNT_H

#include "compiler/cost/Costs.h"
#include "dialects/tile/TileOps.h"

namespace tilec::cost {

/// Counts a kernel whose schedule has been chosen, but not yet applied. The
/// grids of the result are in the order of the IR. Unless `knowsScalars`, the
/// costs depend on the extents alone.
Costs countCosts(mlir::func::FuncOp kernel, const Signature &signature,
                 bool knowsScalars);

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_COUNT_H
