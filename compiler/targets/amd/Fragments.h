#ifndef TILEC_COMPILER_TARGETS_AMD_FRAGMENTS_H
#define TILEC_COMPILER_TARGETS_AMD_FRAGMENTS_H

#include "dialects/tilegpu/TileGPUOps.h"

/// The layouts in which MFMAs hold matrices.
///
/// Their operands are swapped, so that they make the result's transpose. A lane
/// then has four neighbours of one row: stores are wide, a row's reduction
/// takes two shuffles, and the result is the next dot's left operand as it
/// lies.
namespace tilec::amd {

using tilegpu::Layout;

inline constexpr int64_t kWaveLanes = 64;
/// The rows and columns of one instruction, and its groups of so many lanes.
inline constexpr int64_t kSide = 16, kGroups = kWaveLanes / kSide;
/// The widest access of one lane.
inline constexpr int64_t kChunkBytes = 16;

/// gfx950's deepest MFMA, for 8-bit and 4-bit floats, with scales or without.
inline constexpr llvm::StringLiteral kScaledOpcode =
    "scale.f32.16x16x128.f8f6f4";

/// The neighbours that a lane has of a sum of `element`s.
inline int64_t getSumRun(mlir::Type element) { return element.isF64() ? 1 : 4; }

Layout getAccumulator(int64_t rows, int64_t columns, int64_t run,
                      int64_t rowWaves, int64_t columnWaves);

/// The operands that update `sum`. Any order of the contraction is right if
/// both have it, so a lane takes runs of whatever length its source suits.
Layout getLeftOperand(const Layout &sum, int64_t depth, int64_t run);
Layout getRightOperand(const Layout &sum, int64_t depth, int64_t run);

/// Whether gfx950's transposing reads can give `layout` from `buffer`.
bool suitsTransposingReads(const Layout &layout, tilegpu::BufferType buffer);
/// The layout in which lanes point for those, with 8 bytes each along the
/// buffer's rows. Its registers count the reads.
Layout getTransposingSource(const Layout &layout, tilegpu::BufferType buffer);

/// How `waves` share out the [slab, row, chunk] of a buffer, if they can do so
/// evenly, with each wave's lanes on one run of its bytes.
std::optional<Layout> getChunkLayout(tilegpu::BufferType buffer, int64_t waves);

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_FRAGMENTS_H
