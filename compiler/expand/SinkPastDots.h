#ifndef TILEC_COMPILER_EXPAND_SINKPASTDOTS_H
#define TILEC_COMPILER_EXPAND_SINKPASTDOTS_H

#include "mlir/IR/Operation.h"

namespace tilec {

/// Moves `op`, which makes a cheap tile, down to its first use if a dot comes
/// in between: a tile that can wait in its ring should not hold registers while
/// they are scarcest. The ring's stage is then held that much longer.
void sinkPastDots(mlir::Operation *op);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_SINKPASTDOTS_H
