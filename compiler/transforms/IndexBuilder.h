#ifndef TILEC_COMPILER_TRANSFORMS_INDEXBUILDER_H
#define TILEC_COMPILER_TRANSFORMS_INDEXBUILDER_H

#include "compiler/analysis/IndexAnalysis.h"

namespace tilec {

/// Builds the scalars that stand for tiles of indices: a tile with all its
/// steps is told by its first element. Each is built once, beside the value
/// that it comes of, so an index and the mask made from it share theirs.
class IndexBuilder {
public:
  explicit IndexBuilder(const IndexAnalysis &analysis) : analysis(analysis) {}

  /// The first element of an integer tile, or null if it takes a tile to know.
  mlir::Value getFirst(mlir::Value value) { return getFirst(value, kMaxDepth); }

  /// A narrower scalar as an `i64`.
  mlir::Value extend(mlir::Value scalar, bool isSigned);
  /// The same, if it is arithmetic on truncated `i64`s that loses nothing, and
  /// so can be done on those. Otherwise null.
  mlir::Value undoTruncation(mlir::Value scalar, bool isSigned);

private:
  /// Bounds the recursion.
  static constexpr int kMaxDepth = 64;

  mlir::Value getFirst(mlir::Value value, int depth);
  mlir::Value buildFirst(mlir::OpResult tile, int depth);

  const IndexAnalysis &analysis;
  llvm::DenseMap<mlir::Value, mlir::Value> firsts;
  llvm::DenseMap<std::pair<mlir::Value, int>, mlir::Value> extensions;
};

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_INDEXBUILDER_H
