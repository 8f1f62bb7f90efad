#ifndef TILEC_COMPILER_SCHEDULE_KEPTSUMS_H
#define TILEC_COMPILER_SCHEDULE_KEPTSUMS_H

#include "dialects/tilegpu/TileGPUOps.h"

#include "llvm/ADT/SetVector.h"

namespace tilec {

/// Whether `op` is a `tilegpu.mma` that sums in columns.
bool sumsInColumns(mlir::Operation *op);

/// Whether a ring fills `buffer`, and the warps that compute never touch it up.
bool isDelivered(mlir::Value buffer);

/// The tiles that one place in a matrix unit's memory holds in turn. In
/// attention's loop
///
///   for ... (%acc = %zeros):
///     %scaled = %acc * %decay
///     %next = mma %p, %v, %scaled
///     yield %next
///
/// they are `%acc`, `%scaled`, `%next` and the loop's result.
struct Sum {
  llvm::SetVector<mlir::Value> tiles;
  /// The uses that lead to one of the tiles: by an MMA, a multiplication, a
  /// loop or a branch. Those of other values, such as `%zeros`, are its
  /// *entries*.
  llvm::SetVector<mlir::OpOperand *> steps;
  /// The ops that make its tiles or take its steps, and all round those.
  llvm::DenseSet<mlir::Operation *> ops;

  bool isEntry(mlir::OpOperand *step) const {
    return !tiles.contains(step->get());
  }
};

/// Unless they may `stay` in their columns, each MMA has a sum of its own.
llvm::SmallVector<Sum, 0> findSums(tilegpu::ProgramOp program, bool stay);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_KEPTSUMS_H
