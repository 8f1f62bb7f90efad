#ifndef TILEC_COMPILER_SEARCH_SIZEITEMS_H
#define TILEC_COMPILER_SEARCH_SIZEITEMS_H

#include "compiler/target/Target.h"
#include "dialects/tile/TileOps.h"

/// How many threads share a work item that has no dot.
namespace tilec {

/// The elements of the largest tile.
int64_t countLargestTile(tile::GridOp grid);

/// More than one CTA are a cluster. Takes `wish` if the target allows it.
int64_t chooseItemCtas(tile::GridOp grid, const Target &target,
                       std::optional<int64_t> wish);

/// The warps of each of those CTAs.
int64_t chooseItemWarps(tile::GridOp grid, const Target &target, int64_t ctas);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_SIZEITEMS_H
