#ifndef TILEC_COMPILER_TUNING_COUNT_H
#define TILEC_COMPILER_TUNING_COUNT_H

#include "compiler/tuning/Costs.h"
#include "dialects/tile/TileOps.h"

namespace tilec::tuning {

/// Counts a kernel whose schedule has been chosen, but not yet applied. The
/// grids of the result are in the order of the IR. Unless `knowsScalars`, the
/// costs depend on the extents alone.
Costs countCosts(mlir::func::FuncOp kernel, const Signature &signature,
                 bool knowsScalars);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_COUNT_H
