#ifndef TILEC_COMPILER_COST_INSTRUCTIONS_H
#define TILEC_COMPILER_COST_INSTRUCTIONS_H

#include "dialects/tile/TileOps.h"
#include "mlir/IR/Operation.h"

namespace tilec::cost {

struct Instructions {
  double alu = 0, sfu = 0;

  void operator+=(Instructions more) {
    alu += more.alu;
    sfu += more.sfu;
  }
};

/// About what all threads together take for an op that is not a dot, an access,
/// a loop or a branch.
Instructions countInstructions(mlir::Operation *op);

/// The arithmetic that is the same in every item of `grid`, and so is done once
/// by a persistent CTA.
llvm::DenseSet<mlir::Operation *> findItemInvariants(tile::GridOp grid);

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_INSTRUCTIONS_H
