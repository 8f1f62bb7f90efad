#ifndef TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
#define TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H

#include "dialects/tile/TileOps.h"
#include "dialects/tilegpu/Layout.h"

#include "dialects/tilegpu/TileGPUDialect.h.inc"
#include "dialects/tilegpu/TileGPUEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/tilegpu/TileGPUAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tilegpu/TileGPUTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/tilegpu/TileGPUOps.h.inc"

namespace tilec::tilegpu {

/// The schedule, on a `tile.grid`, a `tile.load` and a `tile.dot`.
inline constexpr llvm::StringLiteral kScheduleAttr = "tilegpu.schedule";
inline constexpr llvm::StringLiteral kStagingAttr = "tilegpu.staging";
inline constexpr llvm::StringLiteral kDotPlanAttr = "tilegpu.plan";
/// On a store or an add that may go by TMA: the slots that each warp gets.
inline constexpr llvm::StringLiteral kStoreSlotsAttr = "tilegpu.store_slots";
/// On the loop whose iterations are different work items.
inline constexpr llvm::StringLiteral kItemLoopAttr = "tilegpu.items";
/// On an op that owns memory: where that starts, in shared memory or else in
/// the CTA's row of the program's `spill`.
inline constexpr llvm::StringLiteral kOffsetAttr = "tilegpu.offset";
inline constexpr llvm::StringLiteral kSpilledAttr = "tilegpu.spilled";

/// The layout of a tile or pending accumulator. A scalar's has no axes.
Layout getLayout(mlir::Type type);
inline Layout getLayout(mlir::Value value) {
  return getLayout(value.getType());
}
mlir::RankedTensorType withLayout(mlir::Type tile, const Layout &layout);

/// The buffers through which the warps of a `tile.reduce` or `tile.scan`
/// exchange their totals, one for each source; none if a row is in one warp.
/// The axis has a position for each total.
SmallVector<BufferType> getExchangeBuffers(mlir::Operation *op);

inline constexpr int64_t kBarrierBytes = 8;

struct Footprint {
  int64_t bytes = 0, alignment = 1;

  int64_t alignUp(int64_t offset) const {
    return llvm::divideCeilSigned(offset, alignment) * alignment;
  }
};

/// The shared memory that `op` owns, apart from a ring's barriers.
Footprint getFootprint(mlir::Operation *op);

/// Whether two ops have been given some of the same bytes to own.
bool shareBytes(mlir::Operation *first, mlir::Operation *second);

/// Whether `op` is an `atomic_add` that no one could tell apart from a later
/// one.
bool isUnorderedAdd(mlir::Operation *op);

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
