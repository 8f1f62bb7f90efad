#ifndef TILEC_DIALECTS_TILEGPU_SLICE_H
#define TILEC_DIALECTS_TILEGPU_SLICE_H

#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec::tilegpu {

/// Ties a *part* to the positions `start + step * i` of a *whole* tile: a
/// slice to its source, or a source to its concatenation.
///
/// That costs nothing if the two layouts differ only in register digits. Of a
/// row held as [reg 2, lane 8*1, reg 8], each half is [lane 8*1, reg 8], and
/// the odd positions are [reg 2, lane 8*1, reg 4].
struct Slice {
  unsigned axis;
  int64_t start, step, count;
  /// The whole's size along `axis`.
  int64_t size;

  /// For an operand of a `tile.slice` or `tile.concat`.
  static Slice get(mlir::OpOperand &use);

  /// The layout of the other tile that keeps each element in its thread, if
  /// there is one.
  std::optional<Layout> getPartLayout(const Layout &whole) const;
  std::optional<Layout> getWholeLayout(const Layout &part) const;

  /// For each register of the part's fragment, the whole's that has the same
  /// element, or `kSurplus`. The layouts must come from the functions above.
  SmallVector<int64_t> pairRegisters(const Layout &whole,
                                     const Layout &part) const;
  static constexpr int64_t kSurplus = -1;
};

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_SLICE_H
