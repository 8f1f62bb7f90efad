#ifndef TILEC_COMPILER_SCHEDULE_INFLIGHT_H
#define TILEC_COMPILER_SCHEDULE_INFLIGHT_H

#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

/// How long the asynchronous MMAs of a program may run.
namespace tilec {

/// Whether `op` is a `tilegpu.mma` of such a kind.
bool isAsynchronous(mlir::Operation *op);

/// Whether no MMA may be moved across `op`, or stay in flight across it.
bool isFence(mlir::Operation *op);

/// Whether `op` writes to bytes that `mma` reads.
bool overwritesOperands(mlir::Operation *op, tilegpu::MmaOp mma);

/// A loop's MMAs, which all stay in flight while the next iteration's are
/// issued.
struct CarriedMmas {
  /// For each accumulator's place among the carried values, its MMAs in order.
  llvm::MapVector<unsigned, llvm::SmallVector<tilegpu::MmaOp>> chains;
  /// The stages that they read, which must be held one iteration longer.
  llvm::SetVector<tilegpu::ReleaseOp> releases;
  int64_t groups = 0;
};

/// None unless their plans say so, and layouts have left it possible.
std::optional<CarriedMmas> findCarriedMmas(mlir::scf::ForOp loop);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_INFLIGHT_H
