#ifndef TILEC_COMPILER_EXPAND_EMPTYLOOPS_H
#define TILEC_COMPILER_EXPAND_EMPTYLOOPS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec {

/// Moves `loop` into a branch that is taken unless it is empty, and whose
/// results replace its own. The caller must end that side with a yield.
void guardAgainstEmpty(mlir::scf::ForOp loop);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_EMPTYLOOPS_H
