#ifndef TILEC_COMPILER_TARGETS_NVIDIA_LOWERING_H
#define TILEC_COMPILER_TARGETS_NVIDIA_LOWERING_H

#include "compiler/analysis/ItemOrder.h"
#include "compiler/targets/nvidia/SharedTile.h"

namespace tilec::nvidia {

/// Emits one thread's part of a program, op by op. The file named above each
/// group of `lower`s defines them.
class Lowering : public ThreadBuilder {
public:
  Lowering(tilegpu::ProgramOp program, const Gpu &target)
      : ThreadBuilder(program.getLoc(), target), program(program),
        schedule(program.getPlan()) {}

  /// Fills in a function that has only taken its parameters. Fails, with an
  /// error, on what the device cannot do.
  mlir::LogicalResult lowerProgram();

  /// A tensor is its address and then all its strides, and a buffer is its
  /// address and then, if it is being filled, that of its stage's full barrier.
  void set(Value value, Fragment fragment) {
    fragments[value] = std::move(fragment);
  }
  Fragment get(Value value) const { return fragments.at(value); }
  Value getScalar(Value value) const { return fragments.at(value).front(); }

  // Lowering.cpp
  void lowerOp(mlir::Operation &op);
  /// Lowers a block of a loop, branch or combiner, whose arguments' registers
  /// are `arguments`, and gives those of its terminator's operands.
  Fragment lowerBlock(mlir::Block &block, ValueRange arguments);
  SharedTile getBuffer(Value buffer) const;
  /// The address of the memory that `op` owns.
  Value getOwnedAddress(mlir::Operation *op);

  // Conversions.cpp
  Value convert(Value value, Type from, Type to, bool isUnsigned);

  // Exchanges.cpp
  /// Passes the `totals` of a reduction or scan, one for each source, between
  /// warps.
  SmallVector<Fragment> exchange(mlir::Operation *op, ArrayRef<Fragment> totals,
                                 const Layout &from, const Layout &to);

private:
  // Lowering.cpp
  void enter();
  Fragment getAll(ValueRange values);
  void setAll(ValueRange values, ValueRange registers);
  void lower(tilegpu::RolesOp op);
  void lower(mlir::scf::ForOp op);
  void lower(mlir::scf::IfOp op);
  void lower(mlir::scf::WhileOp op);
  void lower(tilegpu::AllocOp op);
  void lower(tilegpu::ReadOp op);
  void lower(tilegpu::WriteOp op);
  void lower(tilegpu::PickOp op);

  // Conversions.cpp
  void lower(tile::ConvertOp op);

  // Elementwise.cpp
  void lowerElementwise(mlir::Operation &op);
  Fragment lowerScalar(mlir::Operation &op, ValueRange operands);
  void lower(mlir::arith::ConstantOp op);
  void lower(tile::IotaOp op);
  void lower(tile::BroadcastOp op);
  void lower(tile::PermuteOp op);
  void lower(tile::ReshapeOp op);
  void lower(tile::SliceOp op);
  void lower(tile::ConcatOp op);
  void lower(tile::MaskOp op);

  // Exchanges.cpp
  void initializeMailboxes();

  // GlobalAccess.cpp and Atomics.cpp
  void lower(tile::LoadOp op);
  void lower(tile::StoreOp op);
  void lower(tilegpu::CopyOp op);
  void lower(tile::AtomicOp op);

  // Waits.cpp
  void lower(tile::WaitOp op);
  /// Extends what `op` has acquired to TMA and to multicast addresses.
  void fenceAcquired(mlir::Operation *op);

  // HeadStart.cpp
  void prefetchFirstTiles();
  void rehearse(mlir::Block &block);
  void awaitPreviousLaunch();

  // Prefetch.cpp
  void prefetchNextIteration(tile::LoadOp load);

  // Reductions.cpp
  void lower(tile::ReduceOp op);
  void lower(tile::ScanOp op);

  // Rings.cpp
  void initializeRings();
  void lower(tilegpu::AcquireOp op);
  void lower(tilegpu::PublishOp op);
  void lower(tilegpu::AwaitOp op);
  void lower(tilegpu::ReleaseOp op);

  // Turns.cpp
  /// Emits `body` between the start and the end of the warpgroups' turns.
  void withTurns(llvm::function_ref<void()> body);
  void lower(tilegpu::TakeTurnOp op);
  void lower(tilegpu::PassTurnOp op);

  // BulkCopies.cpp
  void lower(tilegpu::BulkLoadOp op);
  void prefetch(tilegpu::BulkLoadOp op);
  void lower(tilegpu::BulkStoreOp op);

  // Mma.cpp and Wgmma.cpp
  void lower(tilegpu::MmaOp op);
  Fragment lowerToFma(tilegpu::MmaOp op);
  Fragment lowerToMmaSync(tilegpu::MmaOp op);
  void lower(tilegpu::MmaStartOp op);
  void lower(tilegpu::MmaAsyncOp op);
  void lower(tilegpu::MmaWaitOp op);

  // Debugging.cpp
  void lower(tile::AssertOp op);
  void lower(tile::PrintOp op);

  tilegpu::ProgramOp program;
  tilegpu::GridPlanAttr schedule;
  llvm::DenseMap<Value, Fragment> fragments;
  bool hasFailed = false;
  bool hasBulkLoads = anyWithin(program, llvm::IsaPred<tilegpu::BulkLoadOp>);
  bool hasBulkStores = anyWithin(program, llvm::IsaPred<tilegpu::BulkStoreOp>);

  Value sharedBase, spillBase, rank;
  /// In the producer: whether this is the one warp that drives TMA.
  Value isLeader;
  /// The variables that hold the next stage to take, the parity of its lap, and
  /// the next stage to release.
  struct RingCursor {
    Value stage, parity, oldest;
  };
  llvm::DenseMap<Value, RingCursor> cursors;
  /// For each op with a mailbox, the variable that counts its uses.
  llvm::MapVector<mlir::Operation *, Value> rounds;
};

/// The registers that a tensor core instruction takes for rows `2 * block` and
/// `2 * block + 1` of a left operand's fragment, in contraction step `step`.
Fragment packLeftOperand(ThreadBuilder &b, ValueRange fragment, int64_t columns,
                         int64_t block, int64_t step);

/// How PTX's tensor core instructions spell an operand's type.
llvm::StringRef getOperandTypeName(Type element, bool isUnsigned);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_LOWERING_H
