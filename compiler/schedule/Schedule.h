#ifndef TILEC_COMPILER_SCHEDULE_SCHEDULE_H
#define TILEC_COMPILER_SCHEDULE_SCHEDULE_H

#include "compiler/target/Target.h"

namespace tilec {

/// Every choice about how one grid runs. The search makes it, `verifySchedule`
/// checks it, and the expansion applies it. The matmul's says:
///
///   grid   8 warps and a producer, in persistent clusters of 2
///   rings  0: by bulk copies, 2 to 6 stages
///   steps  load a   ring 0
///          load b   ring 0, multicast
///          dot      by asynchronous MMAs, in flight
///          store c  by bulk copies, through 2 slots
///
/// An op with no plan is done in the plain way, by the warps that compute.
class Schedule {
public:
  tilegpu::GridPlanAttr grid;
  llvm::SmallVector<tilegpu::RingPlanAttr> rings;

  /// Finds the ops of `attr` in `root`, a grid or program. Fails, with an
  /// error, if they are not there.
  static llvm::FailureOr<Schedule> read(mlir::Operation *root,
                                        tilegpu::ScheduleAttr attr);
  /// That of a grid which the search has seen.
  static Schedule get(tile::GridOp grid);
  tilegpu::ScheduleAttr getAttr(mlir::Operation *root) const;

  const Target &getTarget() const { return tilec::getTarget(grid); }

  /// Null if `op` has no such plan.
  template <typename Plan = mlir::Attribute>
  Plan getPlan(mlir::Operation *op) const {
    return llvm::dyn_cast_if_present<Plan>(plans.lookup(op));
  }
  bool isOnChip(mlir::Value memory) const {
    return bool(getPlan<tilegpu::OnChipAttr>(memory.getDefiningOp()));
  }
  tilegpu::DotPlanAttr getPlan(tile::DotOp dot) const {
    return llvm::cast<tilegpu::DotPlanAttr>(plans.at(dot));
  }
  /// Null unless `op` is a load that the producer delivers.
  tilegpu::RingPlanAttr getRing(mlir::Operation *op) const {
    auto plan = getPlan<tilegpu::LoadPlanAttr>(op);
    return plan ? rings[plan.getRing()] : nullptr;
  }
  void setPlan(mlir::Operation *op, mlir::Attribute plan) { plans[op] = plan; }
  /// For an op that is about to be erased.
  void forget(mlir::Operation *op) {
    plans.erase(op);
    refusals.erase(op);
  }

  /// A sentence on why `op` misses a faster way, with the cure. Empty if it
  /// misses none.
  llvm::StringRef getRefusal(mlir::Operation *op) const {
    mlir::StringAttr refusal = refusals.lookup(op);
    return refusal ? refusal.getValue() : "";
  }
  void refuse(mlir::Operation *op, const llvm::Twine &why) {
    refusals[op] = mlir::StringAttr::get(op->getContext(), why);
  }

private:
  llvm::DenseMap<mlir::Operation *, mlir::Attribute> plans;
  llvm::DenseMap<mlir::Operation *, mlir::StringAttr> refusals;
};

/// The positions that `dot` sums before it moves the sum to its accumulator, or
/// 0 if it sums there directly.
int64_t getSumDepth(tile::DotOp dot, tilegpu::MmaKind kind);
/// Whether `dot` sums into registers of its own, which are then added to an
/// accumulator that is not zero.
bool hasShortSum(tile::DotOp dot, tilegpu::MmaKind kind);

/// Whether a cluster may take over the items of one that has not started.
bool canSteal(tile::GridOp grid, const Schedule &schedule);

/// Whether they can claim them from a counter.
bool canClaim(tile::GridOp grid, const Schedule &schedule);

/// The most bytes in one slot of a bulk store.
inline constexpr int64_t kStoreSlotBytes = 2048;

/// Checks that each edge is met, that registers and shared memory suffice, and
/// that the producer never waits for the warps that wait for it.
llvm::LogicalResult verifySchedule(tile::GridOp grid, const Schedule &schedule);

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_SCHEDULE_H
