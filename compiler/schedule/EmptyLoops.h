#ifndef TILEC_COMPILER_SCHEDULE_EMPTYLOOPS_H
#define TILEC_COMPILER_SCHEDULE_EMPTYLOOPS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec {

/// A sum of WGMMAs is never set to zero, unless its loop is empty. Code for
/// that case costs each item a move for each register, and ptxas time. So if a
/// turn past the end would only multiply zeros, `loop` gets to run one instead.
void runAtLeastOnce(mlir::scf::ForOp loop);

/// Moves `loop` into a branch that is taken unless it is empty, and whose
/// results replace its own. The caller must end that side with a yield.
void guardAgainstEmpty(mlir::scf::ForOp loop);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_EMPTYLOOPS_H
