#ifndef TILEC_COMPILER_SEARCH_PLAN_H
#define TILEC_COMPILER_SEARCH_PLAN_H

#include "compiler/schedule/SharedBytes.h"

/// The parts of the search. Each fills in its share of a schedule.
namespace tilec {

/// Folds what a change to `grid` has left, and erases what is dead.
void foldWithin(tile::GridOp grid);

/// Transposes the products that would be faster so. It changes the IR,
/// and so comes before all else. `warps` is the user's wish, if there is one.
void orientDots(tile::GridOp grid, const Target &target,
                std::optional<int64_t> warps);

/// Puts first the axes along which items share no operand, so that those that
/// run together meet in L2. This changes the IR too.
void orderAxes(tile::GridOp grid);

/// Puts the dots of a pipelined block in their order of issue. It changes the
/// IR too, and `schedule` need only have the roles and the dots' plans.
void orderDots(mlir::Block &block, tile::GridOp grid, const Schedule &schedule);

struct RingLoad {
  tile::LoadOp load;
  tilegpu::BufferType buffer;
  /// The grid's axes along which it is the same, and happens as often.
  llvm::SmallVector<int64_t> invariantAxes;
};

/// Loads that arrive together, because the same ops use them first and last.
/// Loops that never run at once, and the steps of an unrolled one, may send
/// like loads through one ring.
struct RingCandidate {
  llvm::SmallVector<RingLoad, 2> loads;
  tilegpu::CopyKind kind;
  /// Whether it turns more than once in a work item.
  bool inLoop;
  int64_t minStages = 1;

  /// The shared memory that it takes with this many stages.
  int64_t getBytes(int64_t stages) const;
};

/// The loads of `grid` that a producer should deliver. Bulk stores would like
/// `storeBytes` of shared memory.
llvm::SmallVector<RingCandidate>
planRings(tile::GridOp grid, const Target &target, int64_t storeBytes);

/// An operand that a loop computes would rather take a ring's second stage than
/// spill to global memory. Takes such stages from `rings`, and from their
/// plans.
void makeRoomForOperands(llvm::MutableArrayRef<RingCandidate> rings,
                         tile::GridOp grid, Schedule &schedule,
                         int64_t spareBytes);

/// Drops the `rings` that so many `warps` cannot fill for themselves.
void keepOwnRings(llvm::SmallVector<RingCandidate> &rings, tile::GridOp grid,
                  const Target &target, int64_t warps);
/// Gives those their one depth, which says how far ahead their copies run.
void settleOwnRings(tile::GridOp grid, Schedule &schedule, bool isDepthGiven);
/// Whether the halves of the warps should take turns to read and to multiply.
bool gainsByStagger(tile::GridOp grid, const Schedule &schedule);

/// Says why each of the other loads is not, where a dot would gain.
void refuseLoads(tile::GridOp grid, Schedule &schedule);

/// Leaves the scales of blocks to the matrix unit, if it can take them all.
/// Otherwise arithmetic applies them. This changes the IR too.
void resolveScales(tile::GridOp grid, const Target &target, int64_t warps);

/// The fastest instruction for `dot` that fits in registers.
void planDot(tile::DotOp dot, Schedule &schedule);

/// Gives stages to the dots of a pipelined block, and keeps operands in the
/// registers that are left. Rings may get deeper, out of `spareBytes`. Returns
/// whether the loop would gain by ping-pong.
bool planPipeline(mlir::Block &block, Schedule &schedule,
                  llvm::ArrayRef<RingSize> rings, int64_t &spareBytes);

/// The shared memory that the bulk stores of `warps` warps take.
int64_t countStoreBytes(int64_t warps);
/// Sends stores by bulk copies, if their slots fit in `spareBytes`.
void planStores(tile::GridOp grid, Schedule &schedule, int64_t spareBytes);

/// How often a pair of exponentials should leave the special function unit for
/// the ALUs, where those work on pairs. 0 for never.
int64_t choosePolynomialPeriod(tile::GridOp grid, const Machine &machine);

/// Keeps the scratch of each item in shared memory, where that has room.
void planScratch(tile::GridOp grid, Schedule &schedule);

/// Unrolls, prefetches, and spares loops their test for being empty.
void planLoops(tile::GridOp grid, Schedule &schedule);

/// Notes that `op` does not use `better`, for `cause`.
inline void refuse(mlir::Operation *op, llvm::StringRef better,
                   const llvm::Twine &cause, Schedule &schedule) {
  schedule.refuse(op, "this " + op->getName().stripDialect() +
                          " does not use " + better + ": " + cause);
}

/// Notes it if `access` moves narrow vectors, which matters more than all else.
bool refuseIfNarrow(tile::AccessOpInterface access, Schedule &schedule);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_PLAN_H
