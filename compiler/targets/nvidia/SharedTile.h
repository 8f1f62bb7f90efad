#ifndef TILEC_COMPILER_TARGETS_NVIDIA_SHAREDTILE_H
#define TILEC_COMPILER_TARGETS_NVIDIA_SHAREDTILE_H

#include "compiler/targets/nvidia/ThreadBuilder.h"

#include <map>

namespace tilec::nvidia {

/// A buffer at an address. One that has spilled is in global memory.
struct SharedTile {
  tilegpu::BufferType type;
  Value base;
  /// If set, the mbarrier that counts what is written, in each CTA.
  Value barrier = nullptr;

  SharedTile transposeIf(bool transpose) const {
    return {transpose ? type.getTransposed() : type, base};
  }
  /// The byte offset of the element at `coordinates`, before the swizzle.
  Value getOffset(ThreadBuilder &b, ValueRange coordinates) const;

  /// The fragment of the tile that starts at `origin`, or at the buffer's
  /// start. Positions outside the buffer give zero.
  Fragment read(ThreadBuilder &b, const Layout &layout,
                ArrayRef<int64_t> origin = {}) const;
  /// The same for an origin that is known only at run time, along one axis.
  Fragment readAt(ThreadBuilder &b, const Layout &layout, unsigned axis,
                  Value start) const;
  /// Writes a tile of `shape` at `origin`.
  void write(ThreadBuilder &b, ValueRange fragment, const Layout &layout,
             ArrayRef<int64_t> shape, ArrayRef<int64_t> origin = {}) const;
};

/// Gives the addresses at constant distances from one element of a buffer.
/// The swizzle repeats, so most of them share a register and differ only in
/// their immediate offset.
class SharedCursor {
public:
  SharedCursor(ThreadBuilder &b, SharedTile tile, Fragment start)
      : b(b), tile(tile), start(std::move(start)) {}
  /// Starts from this thread's first register in `layout`.
  SharedCursor(ThreadBuilder &b, SharedTile tile, const Layout &layout);

  Address getAddress(ArrayRef<int64_t> distance);

private:
  ThreadBuilder &b;
  SharedTile tile;
  Fragment start;
  std::map<Position, Value> bases;
};

/// The registers of a fragment, in runs of `width` neighbours along `axis`.
SmallVector<SmallVector<int64_t>> listRuns(const Layout &layout, unsigned axis,
                                           int64_t width);

/// Combines a predicate for each register along each axis into one for `index`
/// in the fragment.
Value allHold(ThreadBuilder &b, ArrayRef<Fragment> predicates, int64_t index);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_SHAREDTILE_H
