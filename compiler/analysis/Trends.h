#ifndef TILEC_COMPILER_ANALYSIS_TRENDS_H
#define TILEC_COMPILER_ANALYSIS_TRENDS_H

#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

/// How the lengths of work items differ. These only guess, and nothing but
/// speed may rest on them.
namespace tilec {

/// Positive if `loop` runs longer as `index` rises, negative if shorter, and 0
/// if it follows no trend.
int findTrend(mlir::scf::ForOp loop, mlir::Value index);

/// The grid of a nest whose body is a work item.
tile::GridOp getItemGrid(tile::GridOp grid);

struct Unevenness {
  /// The last axis of the innermost grid along which a loop of dots has a
  /// trend.
  int64_t axis = -1;
  bool grows = false;
  /// What an item loads decides how many dots it does.
  bool isData = false;
};

Unevenness findUnevenness(tile::GridOp grid);

/// Whether any of `values` comes of a load in `grid`.
bool areLoaded(mlir::ValueRange values, tile::GridOp grid);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_TRENDS_H
