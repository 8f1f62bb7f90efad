#ifndef TILEC_COMPILER_FRONTEND_VIEWBUILDER_H
#define TILEC_COMPILER_FRONTEND_VIEWBUILDER_H

#include "compiler/frontend/Emitter.h"
#include "dialects/tile/TileBuilder.h"

namespace tilec::frontend {

/// The widest access, in bytes.
inline constexpr int kFullAlignment = 16;

/// A power of two, up to `kFullAlignment`, that divides the bytes of `count`
/// elements of `type`.
int findAlignment(const Emitter &e, mlir::Value count, ElementType type);

/// The operands and facts of a `tile.view`, which start as those of its source.
/// Fixed dimensions stay, so that an index outside them still reaches nothing.
struct ViewBuilder {
  ViewBuilder(Emitter &e, const View &source);

  /// Returns the number of the new dimension, which is not yet in `view.free`.
  unsigned addDim(View::Dim dim, mlir::Value stride);
  /// The same, for an extent of 1.
  unsigned addIdleDim();
  /// Drops the dimensions that are neither fixed nor free.
  View finish(bool isWhole);

  Emitter &e;
  TileBuilder b;
  View view;
  mlir::Value offset;
  llvm::SmallVector<mlir::Value> strides;
  int unitDim, alignment;
  bool isMappable;
  /// The source's extent along `unitDim`, if it has whole rows.
  mlir::Value wholeRow;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_VIEWBUILDER_H
