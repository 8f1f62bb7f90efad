/// What a grid will need of an SM, foreseen from its schedule. Laying out every
/// candidate to know for sure would take many times as long.

#ifndef TILEC_COMPILER_TUNING_RESOURCES_H
#define TILEC_COMPILER_TUNING_RESOURCES_H

#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec::tuning {

/// The operands that threads must write to shared memory, because no ring
/// delivers them there in an order that the dot can read.
llvm::SmallVector<mlir::Value, 2> listWrittenOperands(tile::DotOp dot);

/// Whether `dot` sums into registers of its own, which are then added to its
/// accumulator.
bool hasShortSum(tile::DotOp dot);

/// The most registers that a thread of `grid` holds at one time.
int64_t estimateRegisters(tile::GridOp grid, tilegpu::ScheduleAttr schedule);

struct SharedMemory {
  struct Ring {
    int64_t stageBytes = 0, stages = 0, mostStages = 0;
  };
  int64_t bytes = 0;
  /// By their numbers.
  std::map<int64_t, Ring> rings;
};

SharedMemory estimateSharedMemory(tile::GridOp grid,
                                  tilegpu::ScheduleAttr schedule);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_RESOURCES_H
