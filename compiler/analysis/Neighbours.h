#ifndef TILEC_COMPILER_ANALYSIS_NEIGHBOURS_H
#define TILEC_COMPILER_ANALYSIS_NEIGHBOURS_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// The loads of one block that read a tensor at places a small constant apart,
/// as the taps of a filter or a stencil do. `x[t - 1, c]`, `x[t, c]` and
/// `x[t + 2, c]` have the shifts [0, 0], [1, 0] and [3, 0], and together they
/// read 3 rows more than one of them does.
struct Neighbourhood {
  struct Member {
    tile::LoadOp load;
    /// From the first member, in each of the tensor's dimensions.
    llvm::SmallVector<int64_t> shift;
  };
  llvm::SmallVector<Member> members;

  /// The member that may move the widest vectors.
  const Member &getAligned() const;
  /// The different shifts along `axis` of the tile, in rising order.
  llvm::SmallVector<int64_t> listShifts(int64_t axis) const;
  /// The elements that some member reads, if the tile had `shape`.
  int64_t countElements(llvm::ArrayRef<int64_t> shape) const;
};

/// Those of two or more loads, of tensors that nothing in `scope` writes.
llvm::SmallVector<Neighbourhood> findNeighbourhoods(mlir::Block &block,
                                                    mlir::Operation *scope);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_NEIGHBOURS_H
