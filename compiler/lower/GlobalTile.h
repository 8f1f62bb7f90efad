#ifndef TILEC_COMPILER_LOWER_GLOBALTILE_H
#define TILEC_COMPILER_LOWER_GLOBALTILE_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// Where each register of a fragment is in a tensor, and whether it counts.
///
/// All that is 64 bits wide is done once for the access: each span's bounds
/// become a range of the tile's own coordinates, so that a register's test is a
/// 32-bit comparison with a constant.
class GlobalTile {
public:
  GlobalTile(ThreadBuilder &b, tile::AccessOpInterface access,
             const Layout &layout);

  Address getAddress(int64_t index);
  /// Whether the position is in the tile, within its lengths, in the tensor and
  /// not masked off.
  Value isActive(int64_t index);

  /// The registers in runs that are each one aligned access.
  SmallVector<SmallVector<int64_t>> listVectors() const;
  /// Whether each of those runs is active either wholly or not at all.
  Value hasWholeVectors() const { return wholeVectors; }
  /// How many positions are active from `index` on, in a run that starts so.
  Value countActive(int64_t index);
  /// A copy that tests its bounds afresh from here on, so that a rare path's
  /// many tests are not hoisted into the usual one.
  GlobalTile rebound(Emitter &gpu) const;

  /// Whether all of this thread's positions are within their lengths and in the
  /// tensor. Null if that would take about as many tests as they do.
  Value testWhole() const;
  /// A copy that takes that for granted.
  GlobalTile assumeWhole() const;

private:
  void boundAxis(unsigned axis);
  Fragment testRange(unsigned axis);
  void chooseVectors();

  ThreadBuilder &b;
  tile::AccessOpInterface access;
  Layout layout;
  SmallVector<Position> positions;
  /// In bytes, for each dimension.
  Fragment strides;
  /// For each dimension that has an index tile, that tile.
  SmallVector<std::pair<unsigned, Fragment>> gathers;
  Fragment mask;

  Value start, scalarsInside;
  bool areGathersInside = false;
  /// For each axis: whether each register is in range, and that range.
  SmallVector<Fragment> inRange;
  Fragment firsts, ends;
  unsigned vectorAxis = 0;
  int64_t vectorWidth = 1;
  Value wholeVectors;
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_GLOBALTILE_H
