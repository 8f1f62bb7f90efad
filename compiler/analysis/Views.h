#ifndef TILEC_COMPILER_ANALYSIS_VIEWS_H
#define TILEC_COMPILER_ANALYSIS_VIEWS_H

#include "dialects/tile/TileOps.h"

/// The transposes and slices that cost nothing once their source is in a
/// buffer. Scales that a matrix unit applies count among them.
namespace tilec {

/// An operand of a dot, as a part of the tile that a buffer will hold. For
/// `page[:, 512:].T` that is `page`, transposed, from [512, 0].
struct View {
  mlir::Value whole;
  /// Its last two axes are swapped.
  bool isTransposed = false;
  /// Along the operand's axes. Empty if it is all of `whole`.
  llvm::SmallVector<int64_t> origin{};
};

/// Only what is loaded is viewed in parts, and only in whole rows of a buffer.
View findView(mlir::Value operand);

/// The users of `tile`, and of the views of it in their place.
llvm::SmallVector<mlir::Operation *> getUsersPastViews(mlir::Value tile);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_VIEWS_H
