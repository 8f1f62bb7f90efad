#ifndef TILEC_DIALECTS_TILEGPU_LAYOUT_H
#define TILEC_DIALECTS_TILEGPU_LAYOUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

namespace tilec::tilegpu {

using llvm::ArrayRef;
using llvm::SmallVector;

/// The threads that share a tile.
struct Threads {
  int64_t warps, lanes;

  int64_t count() const { return warps * lanes; }
};

enum class Unit : uint8_t { Register, Lane, Warp };

struct Digit {
  Unit unit;
  int64_t size;
  /// How many lanes or warps one step of the digit moves. 0 for registers.
  int64_t stride;

  static Digit reg(int64_t size) { return {Unit::Register, size, 0}; }
  static Digit lane(int64_t size, int64_t stride) {
    return {Unit::Lane, size, stride};
  }
  static Digit warp(int64_t size, int64_t stride) {
    return {Unit::Warp, size, stride};
  }

  bool operator==(const Digit &) const = default;
};

using Digits = SmallVector<Digit, 4>;
using Position = SmallVector<int64_t, 4>;

/// A layout says which warp, lane and register hold each element of a tile.
///
/// Write each coordinate as digits, the way a time is hours, minutes and
/// seconds, and give every digit to one unit. Here is a 128x176 accumulator;
/// `lane 8*4` is a digit with 8 values, each step of which moves 4 lanes:
///
///   row    = [warp 8*1, reg 2,    lane 8*4]      8 x 2 x 8 = 128
///   column = [reg 22,   lane 4*1, reg 2   ]     22 x 4 x 2 = 176
///
/// Row 27 is [1, 1, 3] and column 13 is [1, 2, 1], so that element is in warp
/// 1 and lane 3*4 + 2 = 14. The register digits make each thread's share a
/// small dense array, its *fragment*: here 2x44, with the element at [1, 3].
/// Fragments are row-major, so equal layouts never differ by a renaming.
///
/// Costs are read off the digits: summing a row adds 44 registers, shuffles
/// among 4 lanes, and needs no shared memory, because no column digit belongs
/// to a warp. Lanes and warps that no digit tells apart hold copies, so the
/// sum's layout is just the row's digits.
///
/// The digits may count past the tile's shape. Such *surplus* positions hold
/// garbage, which is how a row of 781 needs no special case.
class Layout {
public:
  Layout() = default;
  /// Takes each axis's digits, most significant first, and simplifies them.
  explicit Layout(ArrayRef<Digits> axes);

  /// For coalesced access: runs of up to `vector` elements along `inner` go to
  /// neighbouring lanes. Warps take the other axes first, so that a row tends
  /// to stay in one warp. At most `innerLanes` lie along `inner`, if it is
  /// given.
  static Layout getBlocked(ArrayRef<int64_t> shape, unsigned inner,
                           int64_t vector, Threads threads,
                           std::optional<int64_t> innerLanes = std::nullopt);

  unsigned getRank() const { return axes.size(); }
  ArrayRef<Digits> getAxes() const { return axes; }
  ArrayRef<Digit> getDigits(unsigned axis) const { return axes[axis]; }
  /// The positions that the digits count, surplus included.
  int64_t getExtent(unsigned axis) const;
  /// The product of one unit's digits.
  int64_t count(unsigned axis, Unit unit) const;
  int64_t count(Unit unit) const;
  Position getFragmentShape() const;

  /// How far each of a thread's registers along `axis` is from its first.
  SmallVector<int64_t> getRegisterOffsets(unsigned axis) const;
  /// The same for all axes, for each register of the fragment.
  SmallVector<Position> getRegisterPositions() const;
  /// Where a thread's first register stands along `axis`.
  int64_t getThreadOffset(unsigned axis, int64_t warp, int64_t lane) const;
  /// How many neighbours along `axis` a thread holds in a row.
  int64_t getVectorWidth(unsigned axis) const;
  /// The positions spanned by the digits up to the last lane digit that only
  /// registers and lanes precede: what one access by a warp can cover.
  int64_t getLaneSpan(unsigned axis) const;
  /// The positions that a warp holds in a row.
  int64_t getWarpSpan(unsigned axis) const;

  Layout withAxis(unsigned axis, Digits digits) const;
  /// The layout whose axis `i` is axis `kept[i]` of this one: a permutation, or
  /// what is left after a reduction.
  Layout select(ArrayRef<int64_t> kept) const;
  Layout dropAxis(unsigned axis) const;
  /// The layout of the first `extent` positions along `axis`, if the digits
  /// can be cut there.
  std::optional<Layout> takeFront(unsigned axis, int64_t extent) const;
  /// The layout in which this one's fragments hold the tile reshaped to `to`,
  /// if the digits can be regrouped so. There must be no surplus.
  std::optional<Layout> reshape(ArrayRef<int64_t> to) const;

  /// What flipping some bits of a position flips in a thread's register along
  /// the axis, and in its lane.
  struct Flips {
    int64_t registers = 0, lanes = 0;
  };
  /// None if one of the bits is a warp's, or is no bit of a digit.
  std::optional<Flips> splitMask(unsigned axis, int64_t mask) const;

  /// Whether lane and warp digits each pick out their own bits of the index.
  bool isValid(Threads threads) const;
  /// Whether several of `threads` hold each element.
  bool hasCopies(Threads threads) const {
    return count(Unit::Lane) * count(Unit::Warp) < threads.count();
  }

  bool operator==(const Layout &) const = default;

private:
  SmallVector<Digits, 2> axes;
};

llvm::hash_code hash_value(const Digit &digit);
llvm::hash_code hash_value(const Layout &layout);
/// Prints `[warp 8*1, reg 2, lane 8*4], [reg 22, lane 4*1, reg 2]`.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Layout &layout);

/// Every position of `shape`, in row-major order.
SmallVector<Position> listPositions(ArrayRef<int64_t> shape);
/// The row-major index of `position`.
int64_t flatten(ArrayRef<int64_t> position, ArrayRef<int64_t> shape);

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_LAYOUT_H
