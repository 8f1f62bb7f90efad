/// Gives a gradient a grid of its own, in which one item has each of its tiles.
/// The reverse of a matrix product first has the product's items:
///
///   for m, n in grid(M, N):               for m, k in grid(M, K):
///     g = ...                               for n in N:
///     for k in K:                             sum += g[m, n] @ b[k, n].T
///       atomic_add(da[m, k], g @ b[k, n].T)   atomic_add(da[m, k], sum)
///
/// The counters that the place depends on become the grid, and the others its
/// loops. That takes no more than that no iteration needs another's results.

#ifndef TILEC_COMPILER_AUTODIFF_OWNERS_H
#define TILEC_COMPILER_AUTODIFF_OWNERS_H

#include "dialects/tile/TileOps.h"

namespace tilec::autodiff {

/// For the adds of dots that meet in memory, or with `takesAll` for any that
/// do.
void giveOwnGrids(mlir::func::FuncOp kernel, bool takesAll);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_OWNERS_H
