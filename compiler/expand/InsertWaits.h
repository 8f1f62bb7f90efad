#ifndef TILEC_COMPILER_EXPAND_INSERTWAITS_H
#define TILEC_COMPILER_EXPAND_INSERTWAITS_H

#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// A zero is never written: the first MMA ignores what it finds instead.
mlir::Value startAccumulator(TileBuilder &b, mlir::Value initial);
/// Emits the asynchronous form of `mma`.
mlir::Value issue(TileBuilder &b, tilegpu::MmaOp mma, mlir::Value pending,
                  mlir::Value accumulate);

/// Issues the MMAs that are left where they stand, and waits for each once it
/// is needed, or the schedule says so. None outlives its block.
void insertWaits(tilegpu::ProgramOp program);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_INSERTWAITS_H
