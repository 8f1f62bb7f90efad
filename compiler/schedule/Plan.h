#ifndef TILEC_COMPILER_SCHEDULE_PLAN_H
#define TILEC_COMPILER_SCHEDULE_PLAN_H

#include "compiler/schedule/Target.h"
#include "dialects/tilegpu/TileGPUOps.h"

/// The parts of a schedule. Nothing here changes the IR.
namespace tilec {

/// The warps that suit a grid with these dots.
int64_t chooseWarpsForDots(llvm::ArrayRef<tile::DotOp> dots,
                           const Target &target);

/// The fastest way to run `dot` on `warps` warps of `registers` each.
tilegpu::DotPlanAttr planDot(tile::DotOp dot, const Target &target,
                             int64_t warps, int64_t registers);

/// Whether tensor cores keep too short a sum for `dot`, so that it must move
/// into its accumulator in parts.
bool sumsInParts(tile::DotOp dot);

/// The registers that `a` takes, if they hold it, for a result in `layout`.
int64_t countOperandRegisters(tile::DotOp dot, const tilegpu::Layout &layout);

/// What a loop's WGMMAs should do with the registers that they leave free.
struct OverlapChoice {
  /// The dots that run an iteration late.
  llvm::SmallVector<tile::DotOp> deferred;
  /// The dots whose left operand stays in registers throughout.
  llvm::SmallVector<tile::DotOp> stationary;
  bool takeTurns = false;
};

/// Dots and loads must have their plans.
OverlapChoice chooseOverlap(mlir::scf::ForOp loop, int64_t registers);

/// The ops of `block`, its terminator apart, that need `value` or what comes of
/// it.
llvm::SetVector<mlir::Operation *> getDependents(mlir::Value value,
                                                 mlir::Block *block);

struct RingLoad {
  tile::LoadOp load;
  tilegpu::BufferType buffer;
  /// The grid's axes along which it is the same, and happens as often.
  llvm::SmallVector<int64_t> invariantAxes;
};

/// Loads that arrive together, because the same ops use them first and last.
/// Loops that never run at once may send like loads through one ring.
struct RingPlan {
  llvm::SmallVector<RingLoad, 2> loads;
  tilegpu::CopyEngine engine;
  /// Whether it turns more than once in a work item.
  bool inLoop;
  int64_t minStages = 1;

  /// The shared memory that it takes with this many stages.
  int64_t getBytes(int64_t stages) const;
};

/// The ops that use what `load` delivers, or its transpose.
llvm::SmallVector<mlir::Operation *> getUsersOfDelivery(tile::LoadOp load);

/// The loads of `grid` that a producer should deliver. Bulk stores would like
/// `storeBytes` of shared memory.
llvm::SmallVector<RingPlan> planRings(tile::GridOp grid, const Target &target,
                                      int64_t storeBytes);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_PLAN_H
