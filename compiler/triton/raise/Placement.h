/// The views through which a pattern can go. Each comes with the facts that
/// make it exact: it lies within the memory, and each position that the mask
/// lets through is inside it unless it is outside the memory.

#ifndef TILEC_COMPILER_TRITON_RAISE_PLACEMENT_H
#define TILEC_COMPILER_TRITON_RAISE_PLACEMENT_H

#include "compiler/triton/raise/Pattern.h"

namespace tilec::triton {

/// The bytes of the widest vector.
inline constexpr int64_t kFullAlignment = 16;
/// A tensor map's extents are below this.
inline constexpr double kLongestDim = 0x1p30 - 1;

struct Placement {
  struct Dim {
    /// Host code knows the stride and the extent.
    Polynomial stride, extent;
    /// Where a span starts, or else a scalar or a tile of indices.
    Polynomial index;
    int64_t axis = -1;
    /// The index is known not to be negative.
    bool startsInside = false;
  };
  /// Of the view's first element.
  Polynomial origin;
  llvm::SmallVector<Dim> dims;
  /// Those of the pattern that the view's edges do not see to.
  llvm::SmallVector<Comparison> comparisons;
  bool overlaps = false;
};

/// What a view is taken of.
struct Memory {
  Polynomial size;
  bool isWritten = false;
};

/// A view that just holds what the launch reaches, with a dimension for each
/// stride. Limits that all programs share become its edges, so that TMA needs
/// no mask. For `x + b * s + (t0 + i) * 64 + j` where `t0 + i < T`:
///
///   extents [batches, T, 64], strides [s, 64, 1], index [b, t0 + i, j]
std::optional<Placement> placeInBox(Symbols &symbols, const Pattern &pattern,
                                    const Memory &memory);

/// All the memory, as rows of one pitch. Only the columns need an interval, so
/// the rows may come from memory, and the limits are lengths.
std::optional<Placement> placeInRows(Symbols &symbols, const Pattern &pattern,
                                     const Memory &memory);

/// Spares the access tests that intervals show to be idle, and if `isBold`,
/// those that are idle in most launches.
void refine(Placement &placement, tile::AccessOpInterface access,
            Symbols &symbols, bool isBold);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_PLACEMENT_H
