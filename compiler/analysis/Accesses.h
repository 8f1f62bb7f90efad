#ifndef TILEC_COMPILER_ANALYSIS_ACCESSES_H
#define TILEC_COMPILER_ANALYSIS_ACCESSES_H

#include "dialects/tile/TileOps.h"

/// Facts about accesses. Each errs toward knowing less.
namespace tilec {

/// Whether a scalar or tile is a constant whose bits are all zero.
bool isZero(mlir::Value value);

/// The grids in `root` that are not in another: one for each launch.
llvm::SmallVector<tile::GridOp> listOutermostGrids(mlir::Operation *root);

/// `index` as a value, which may be null, plus a constant.
std::pair<mlir::Value, uint64_t> splitConstant(mlir::Value index);

/// Whether two tensors may share memory.
bool mayAlias(mlir::Value first, mlir::Value second);

/// Whether two accesses meet only where their indices do: they go to one
/// tensor, which does not overlap itself.
bool haveOneIndexing(tile::AccessOpInterface first,
                     tile::AccessOpInterface second);

/// Whether two such accesses pair each position with the same element.
bool haveSamePlace(tile::AccessOpInterface first,
                   tile::AccessOpInterface second);

/// Whether anything in `scope` may write to `memory`, or waits on it.
bool isWrittenIn(mlir::Operation *scope, mlir::Value memory);

/// The axis of an access along which memory is contiguous. The width, and
/// `hasWholeRuns`, go by what `tile-record-index-facts` has found.
struct Contiguity {
  unsigned axis;
  /// A power of two: runs of this many positions that start at a multiple of
  /// it are aligned to their size, which is at most 16 bytes.
  int64_t width;
};
std::optional<Contiguity> getContiguity(tile::AccessOpInterface access);

/// Whether `access` is contiguous along an axis on which none of its index
/// tiles depends.
bool movesWholeRows(tile::AccessOpInterface access);

/// Whether the tensor's rows end with a whole run of `width` positions, which
/// is at most the access's contiguous width.
bool hasWholeRuns(tile::AccessOpInterface access, int64_t width);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_ACCESSES_H
