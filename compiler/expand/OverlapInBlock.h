#ifndef TILEC_COMPILER_EXPAND_OVERLAPINBLOCK_H
#define TILEC_COMPILER_EXPAND_OVERLAPINBLOCK_H

#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

bool isAsynchronous(mlir::Operation *op);

/// A zero is never written: the first MMA ignores what it finds instead.
mlir::Value startAccumulator(TileBuilder &b, mlir::Value initial);
/// Emits the asynchronous form of `mma`.
mlir::Value issue(TileBuilder &b, tilegpu::MmaOp mma, mlir::Value pending,
                  mlir::Value accumulate);

/// Issues the MMAs that are left in their order, each as early as registers
/// allow, and waits for each as late as possible. None outlives its block.
void overlapInBlocks(tilegpu::ProgramOp program);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_OVERLAPINBLOCK_H
