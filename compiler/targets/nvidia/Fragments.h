#ifndef TILEC_COMPILER_TARGETS_NVIDIA_FRAGMENTS_H
#define TILEC_COMPILER_TARGETS_NVIDIA_FRAGMENTS_H

#include "dialects/tilegpu/TileGPUOps.h"

/// The layouts in which tensor cores and their loads hold matrices.
namespace tilec::nvidia {

using tilegpu::Layout;

inline constexpr int64_t kWarpLanes = 32;
/// The warps that issue one WGMMA together, and its rows.
inline constexpr int64_t kGroupWarps = 4, kGroupRows = 64;
/// The most columns of one WGMMA or `tcgen05.mma`, and of all tensor memory.
inline constexpr int64_t kWidestMma = 256, kTensorColumns = 512;
/// What one instruction contracts.
inline constexpr int64_t kStepBytes = 32;
inline int64_t getStepDepth(mlir::Type operand) {
  return kStepBytes / tile::getElementBytes(operand);
}

/// WGMMA's accumulator, with warpgroups arranged `rowGroups` x `columnGroups`.
Layout getGroupAccumulator(int64_t rows, int64_t columns, int64_t rowGroups,
                           int64_t columnGroups);
/// How `tcgen05.ld` gives a sum whose instructions have `height` rows: a row to
/// a thread for 128, and half a row for 64.
Layout getRowAccumulator(int64_t rows, int64_t columns, int64_t height,
                         int64_t rowGroups, int64_t columnGroups);
/// The accumulator of `mma.sync`, with warps `rowWarps` x `columnWarps`.
Layout getWarpAccumulator(int64_t rows, int64_t columns, int64_t rowWarps,
                          int64_t columnWarps);

/// The operands that update `sum`, for a contraction of `depth` elements.
Layout getLeftOperand(const Layout &sum, int64_t depth, unsigned elementBytes);
Layout getRightOperand(const Layout &sum, int64_t depth, unsigned elementBytes);

enum class MatrixForm : uint8_t { None, Plain, Transposed };

/// Which form of `ldmatrix` and `stmatrix` moves a tile held as `layout`.
MatrixForm getMatrixForm(const Layout &layout, tilegpu::BufferType buffer);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_FRAGMENTS_H
