#ifndef TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
#define TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H

#include "dialects/tile/TileOps.h"
#include "dialects/tilegpu/Layout.h"

#include "dialects/tilegpu/TileGPUDialect.h.inc"
#include "dialects/tilegpu/TileGPUInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/tilegpu/TileGPUAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tilegpu/TileGPUTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/tilegpu/TileGPUOps.h.inc"

namespace tilec::tilegpu {

/// On a grid, until it becomes a program.
inline constexpr llvm::StringLiteral kScheduleAttr = "tilegpu.schedule";
/// On a loop or an access of a program, which has no field for its plan.
inline constexpr llvm::StringLiteral kPlanAttr = "tilegpu.plan";
/// On a reduction or a scan, likewise.
inline constexpr llvm::StringLiteral kPlaceAttr = "tilegpu.place";

/// Whether `plan` is of a kind that `op` can follow.
bool suits(mlir::Attribute plan, mlir::Operation *op);

/// Null if `op`, of a program, has no such plan.
template <typename Plan>
Plan getPlan(mlir::Operation *op) {
  return op->getAttrOfType<Plan>(kPlanAttr);
}
/// The plain plan if `loop` has no other.
LoopPlanAttr getLoopPlan(mlir::Operation *loop);

/// Null until the memory that `op` owns has been placed.
PlaceAttr getPlace(mlir::Operation *op);
void setPlace(mlir::Operation *op, PlaceAttr place);
bool hasMailbox(mlir::Operation *op);

/// The ring that an acquire, a publish, an await or a release works on.
inline RingOp getRing(mlir::Operation *step) {
  return step->getOperand(0).getDefiningOp<RingOp>();
}

/// The same for a submit, an accept, a complete or a collect.
inline QueueOp getQueue(mlir::Operation *step) {
  return step->getOperand(0).getDefiningOp<QueueOp>();
}

/// The 32-bit columns of a matrix unit's memory that hold a tile of `element`s.
int64_t countColumns(const Layout &layout, mlir::Type element);
/// A tile starts on a multiple of so many.
inline constexpr int64_t kColumnAlignment = 16;

/// The most positions along one side of a bulk copy's box.
inline constexpr int64_t kLongestBoxSide = 256;

/// The layout of a tile, wherever it is. A scalar's has no axes.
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
/// A program that is stealing or claiming has a ring of replies, each with two
/// barriers.
inline constexpr int64_t kReplyBytes = 48, kReplySlots = 2;
inline constexpr int64_t kMostRelayed = kReplyBytes / 8;

struct Footprint {
  int64_t bytes = 0, alignment = 1;

  int64_t alignUp(int64_t offset) const {
    return llvm::divideCeilSigned(offset, alignment) * alignment;
  }
};

/// The shared memory that `op` owns, apart from a ring's barriers.
Footprint getFootprint(mlir::Operation *op);

/// Whether `op` owns its bytes for as long as its program runs.
bool holdsThroughout(mlir::Operation *op);

/// What an op owns for a while. Times count ops in program order.
struct Lease {
  mlir::Operation *op;
  Footprint footprint;
  int64_t firstTime, lastTime;
};
/// Of all owners in `program`, in the order of their first times.
SmallVector<Lease> listLeases(ProgramOp program);

/// Whether two ops have been given some of the same bytes to own.
bool shareBytes(mlir::Operation *first, mlir::Operation *second);

/// Whether `op` writes to bytes of one of `buffers`, which have their places.
bool overwrites(mlir::Operation *op, mlir::ValueRange buffers);

/// Writes `tile` to a new buffer whose axis `inner` is contiguous.
mlir::Value stash(mlir::ImplicitLocOpBuilder &b, mlir::Value tile,
                  unsigned inner);

/// Whether `op` is an `atomic_add` that no one could tell apart from a later
/// one.
bool isUnorderedAdd(mlir::Operation *op);

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
