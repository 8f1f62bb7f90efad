#ifndef TILEC_COMPILER_SCHEDULE_SHAREDBYTES_H
#define TILEC_COMPILER_SCHEDULE_SHAREDBYTES_H

#include "compiler/schedule/Schedule.h"

/// The shared memory that a schedule takes.
namespace tilec {

inline int64_t getBytes(mlir::Value tile) {
  return llvm::product_of(tile::getShape(tile)) *
         tile::getElementBytes(tile.getType());
}

/// The load of which an operand of a dot is a view, or null.
tile::LoadOp findLoad(mlir::Value operand);

/// Whether a dot of `kind` can read `operand` from a buffer in which axis
/// `inner` of the whole tile is contiguous.
bool canRead(tilegpu::MmaKind kind, mlir::OpOperand &operand, unsigned inner);

/// The load whose ring holds `operand` just as its dot reads it, or null.
tile::LoadOp findReadyLoad(mlir::OpOperand &operand, const Schedule &schedule);

/// The operands that threads must write to shared memory, because no ring
/// delivers them there in an order that the dot can read.
llvm::SmallVector<mlir::Value, 2> listWrittenOperands(tile::DotOp dot,
                                                      const Schedule &schedule);

/// The shared memory beyond which a CTA's rings grow no deeper.
int64_t getSharedBudget(tilegpu::GridPlanAttr plan);
/// The least with which a CTA has an SM to itself.
int64_t getLeastLoneBytes(tilegpu::GridPlanAttr plan);

/// A ring's share of shared memory.
struct RingSize {
  RingSize() = default;
  /// Only a producer's rings need barriers of their own.
  RingSize(tilegpu::RingType type, int64_t stages, int64_t maxStages,
           bool hasBarriers = true)
      : stageBytes(type.getStageBytes()),
        barrierBytes(hasBarriers ? 2 * tilegpu::kBarrierBytes : 0),
        stages(stages), maxStages(maxStages) {}

  /// Rings lie in order of alignment, so there are no gaps between them.
  int64_t getBytes() const { return stages * (stageBytes + barrierBytes); }

  int64_t stageBytes = 0, barrierBytes = 0, stages = 0, maxStages = 0;
};

/// Deals `spareBytes` out to `rings`, a stage at a time. Those that may be
/// deepest come first in each round.
void deepenRings(llvm::MutableArrayRef<RingSize> rings, int64_t spareBytes);

/// Takes from the front of a ring's `loads` those that fill one stage. The next
/// is in another block, or follows all that uses these.
llvm::ArrayRef<tile::LoadOp> takeTrip(llvm::ArrayRef<tile::LoadOp> &loads);

/// Each of the schedule's rings, at its shallowest.
llvm::SmallVector<RingSize> sizeRings(tile::GridOp grid,
                                      const Schedule &schedule);

struct SharedBytes {
  /// It may exceed what an SM has.
  int64_t total = 0;
  llvm::SmallVector<RingSize> rings;
};

/// Leaves out the buffers that only layouts will show.
SharedBytes countSharedBytes(tile::GridOp grid, const Schedule &schedule);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_SHAREDBYTES_H
