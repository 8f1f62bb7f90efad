#ifndef TILEC_COMPILER_ANALYSIS_TILING_H
#define TILEC_COMPILER_ANALYSIS_TILING_H

#include "dialects/tile/TileOps.h"
#include "llvm/ADT/MapVector.h"

namespace tilec {

/// One `tiles(stop, size)` of a grid or of a loop, on whose size no result
/// depends. Along a grid's, each position has its own results. Along a loop's,
/// dots and reductions only gather their terms.
struct Tiling {
  /// The grid's index or the loop's counter.
  mlir::BlockArgument counter;
  /// The tiles that run along it, each with that axis.
  llvm::MapVector<mlir::Value, int64_t> axes;
  /// The ops that hold the size: the lengths, and for a grid the products that
  /// give its starts.
  llvm::SmallVector<mlir::Operation *> sized;
};

/// That along which `axis` of `tile` runs, if it is such. Each constant tile,
/// iota and splat in the grid must have a single use.
std::optional<Tiling> findTiling(mlir::Value tile, int64_t axis);

/// The axis of the shape `to` that a reshape makes of `axis`, if it leaves that
/// whole.
std::optional<int64_t> findSameAxis(llvm::ArrayRef<int64_t> from, int64_t axis,
                                    llvm::ArrayRef<int64_t> to);

/// Whether `op` makes a tile that any size would suit.
bool isShapeless(mlir::Operation *op);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_TILING_H
