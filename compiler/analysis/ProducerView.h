#ifndef TILEC_COMPILER_ANALYSIS_PRODUCERVIEW_H
#define TILEC_COMPILER_ANALYSIS_PRODUCERVIEW_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// What a producer may do ahead of the warps that compute, in a grid whose work
/// items signal or wait.
///
/// What other items write, on any GPU, shows only after an acquire. So the
/// producer may fetch it if it also does every wait that comes before, and if
/// the item itself has not written there.
class ProducerView {
public:
  explicit ProducerView(tile::GridOp grid);

  /// The waits that the producer can do.
  llvm::ArrayRef<mlir::Operation *> getWaits() const {
    return waits.getArrayRef();
  }

  /// Whether the producer would read what the work item does, though the grid
  /// or another rank writes the tensor.
  bool seesWrites(tile::AccessOpInterface read) const;

  /// Whether the grid writes the tensor of `read` only to update that very
  /// tile, once, after reading it.
  bool isUpdatedInPlace(tile::AccessOpInterface read) const;

  /// The last op before `load`, in its block, that loads must not cross to
  /// arrive together. Null if there is none.
  mlir::Operation *findBoundary(mlir::Operation *load) const;

private:
  tile::GridOp grid;
  bool communicates;
  llvm::SmallVector<tile::AccessOpInterface> effects;
  llvm::SetVector<mlir::Operation *> waits;
};

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_PRODUCERVIEW_H
