#ifndef TILEC_COMPILER_TUNING_INSTRUCTIONS_H
#define TILEC_COMPILER_TUNING_INSTRUCTIONS_H

#include "mlir/IR/Operation.h"

namespace tilec::tuning {

struct Instructions {
  double alu = 0, sfu = 0;
};

/// About what one element of an elementwise op takes. Nothing for any other op.
Instructions countInstructions(mlir::Operation *op);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_INSTRUCTIONS_H
