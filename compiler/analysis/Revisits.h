#ifndef TILEC_COMPILER_ANALYSIS_REVISITS_H
#define TILEC_COMPILER_ANALYSIS_REVISITS_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Whether the loops of one of `grid`'s work items may bring `access` to the
/// same element twice.
bool mayRevisit(tile::AccessOpInterface access, tile::GridOp grid);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_REVISITS_H
