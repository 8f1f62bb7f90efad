#ifndef TILEC_COMPILER_LOWER_SHAREDTILE_H
#define TILEC_COMPILER_LOWER_SHAREDTILE_H

#include "compiler/lower/Emitter.h"

#include <map>

namespace tilec::lower {

/// A buffer at an address. One that has spilled is in global memory.
struct SharedTile {
  tilegpu::BufferType type;
  Value base;
  /// If set, the barrier that counts what is written, in each CTA.
  Value barrier = nullptr;
  /// Null for that of its type.
  const Swizzle *swizzle = nullptr;

  SharedTile transposeIf(bool transpose) const {
    return {transpose ? type.getTransposed() : type, base, nullptr, swizzle};
  }
  /// One matrix of a batch, which is followed by the others' rows. A null
  /// `index` is for a buffer that is one already.
  SharedTile getMatrix(ThreadBuilder &b, Value index) const;
  /// The byte offset of the element at `coordinates`, before the swizzle.
  Value getOffset(ThreadBuilder &b, ValueRange coordinates) const;

  /// The fragment of the tile that starts at `origin`, or at the buffer's
  /// start. Positions outside the buffer give zero.
  Fragment read(Emitter &gpu, const Layout &layout,
                ArrayRef<int64_t> origin = {}) const;
  /// The same from further along one axis, by a distance that is known only at
  /// run time.
  Fragment readAt(Emitter &gpu, const Layout &layout, ArrayRef<int64_t> origin,
                  unsigned axis, Value start) const;
  /// Writes a tile of `shape` at `origin`.
  void write(Emitter &gpu, ValueRange fragment, const Layout &layout,
             ArrayRef<int64_t> shape, ArrayRef<int64_t> origin = {}) const;
};

/// The buffer that a value of the program has become.
SharedTile getSharedTile(const ThreadBuilder &b, Value buffer);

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
  Address getUnderChosenSwizzle(ArrayRef<int64_t> distance);

  ThreadBuilder &b;
  SharedTile tile;
  Fragment start;
  std::map<Position, Value> bases;
};

/// A part of a buffer, and the layout of the tile that is moved to or from it.
struct Window {
  SharedTile tile;
  const Layout &layout;
  Position origin;
  /// How far the tile may reach from the origin.
  Position room;

  Position getPosition(Position inTile) const {
    for (auto [coordinate, start] : llvm::zip_equal(inTile, origin))
      coordinate += start;
    return inTile;
  }
  bool hasSurplus(unsigned axis) const {
    return layout.getExtent(axis) > room[axis];
  }
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_SHAREDTILE_H
