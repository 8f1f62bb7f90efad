/// Whether a kernel stores to all of a tensor before it reads any of it.
///
/// The answer depends on the call, so it is a condition for the host to work
/// out. Each store that surely runs sweeps a box, as the loops round it run:
///
///   for i, j in grid(rows, columns):
///       y[i, span(j * 64, 64, N)] = ...   [0, rows) x [0, min(columns * 64,
///       N))
///
/// The tensor is covered if some boxes follow one another along one dimension
/// and span the others. For loops over `tiles` of the tensor's own extents, the
/// condition folds to true.

#ifndef TILEC_COMPILER_TRANSFORMS_COVERAGE_H
#define TILEC_COMPILER_TRANSFORMS_COVERAGE_H

#include "dialects/tile/TileBuilder.h"

namespace tilec {

/// Builds that condition with `b`, which stands in the block that defines
/// `memory`, before any use of it. A false one may err, a true one never.
mlir::Value buildIsStoredFirst(TileBuilder &b, mlir::Value memory);

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_COVERAGE_H
