#ifndef TILEC_COMPILER_EXPAND_LAYOUTGROUP_H
#define TILEC_COMPILER_EXPAND_LAYOUTGROUP_H

#include "compiler/analysis/Neighbours.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// Tiles that elementwise ops, loops and branches tie to one layout, and the
/// ops that work in it.
struct LayoutGroup {
  llvm::ArrayRef<int64_t> shape;
  llvm::SmallVector<void *> keys;
  llvm::SmallVector<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> tiles;
  llvm::SmallVector<Neighbourhood, 0> neighbourhoods;
  std::optional<tilegpu::Layout> layout;

  /// A coalesced layout in which its reductions, scans, broadcasts and
  /// neighbouring loads take few instructions, and its slices none.
  tilegpu::Layout getPreferred(tilegpu::Threads threads) const;
  /// Whether that one saves more than a conversion from `offered` costs.
  bool isWorthConverting(const tilegpu::Layout &offered,
                         tilegpu::Threads threads) const;
  /// Whether `offered` repeats so much work in many threads that a conversion
  /// from the group's own layout is cheaper. That makes all warps meet, which
  /// those that issue dots in turn should not.
  bool isBetterApart(const tilegpu::Layout &offered, tilegpu::Threads threads,
                     bool amongDots) const;
};

/// Whether `layout` wastes so much of each sector that a trip through shared
/// memory is cheaper.
bool isWasteful(tile::AccessOpInterface access, const tilegpu::Layout &layout,
                tilegpu::Threads threads);

/// A coalesced layout for a tile that is converted from or to `other`. A thread
/// holds neighbours along the axes of `other`'s vectors too, so that it can
/// transpose them in its registers.
tilegpu::Layout getCoalescedBeside(tile::AccessOpInterface access,
                                   const tilegpu::Layout &other,
                                   tilegpu::Threads threads);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_LAYOUTGROUP_H
