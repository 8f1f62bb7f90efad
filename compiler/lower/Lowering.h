#ifndef TILEC_COMPILER_LOWER_LOWERING_H
#define TILEC_COMPILER_LOWER_LOWERING_H

#include "compiler/lower/Emitter.h"
#include "compiler/lower/Exchanges.h"
#include "compiler/lower/SharedLoads.h"

namespace tilec::lower {

/// Turns a program, op by op, into what one of its threads does. The file named
/// above each group of `lower`s defines them.
class Lowering {
public:
  explicit Lowering(Emitter &gpu) : b(gpu.b), gpu(gpu), exchanges(gpu) {}

  /// Fills in a function that has only taken its parameters. Fails, with an
  /// error, on what the device cannot do.
  mlir::LogicalResult lowerProgram();
  void lowerOp(mlir::Operation &op);

private:
  /// For each load of the blocks at hand that shares what it reads with others.
  llvm::DenseMap<mlir::Operation *, std::shared_ptr<SharedLoads>> sharedLoads;

  // Lowering.cpp
  void locateThread();

  // ControlFlow.cpp
  /// Lowers a block of a loop, branch or combiner, whose arguments' registers
  /// are `arguments`, and gives those of its terminator's operands.
  Fragment lowerBlock(mlir::Block &block, ValueRange arguments);
  void lower(mlir::scf::ForOp op);
  void lower(mlir::scf::IfOp op);
  void lower(mlir::scf::WhileOp op);

  // Runs.cpp
  /// Fails, having emitted nothing, if `op` has no usual version.
  mlir::LogicalResult lowerInRuns(mlir::scf::ForOp op);

  // Elementwise.cpp
  void lowerElementwise(mlir::Operation &op);
  Fragment lowerScalar(mlir::Operation &op, ValueRange operands);
  void lower(mlir::arith::ConstantOp op);
  void lower(tile::ConvertOp op);
  void lower(tile::IotaOp op);
  void lower(tile::TableOp op);
  void lower(tile::ScratchOp op);
  void lower(tile::MaskOp op);

  // Shapes.cpp
  void lower(tile::BroadcastOp op);
  void lower(tile::PermuteOp op);
  void lower(tile::ReshapeOp op);
  void lower(tile::SliceOp op);
  void lower(tile::ConcatOp op);
  void lower(tilegpu::ButterflyOp op);

  // GlobalAccess.cpp
  void lower(tile::LoadOp op);
  void lower(tile::StoreOp op);
  void lower(tilegpu::CopyOp op);

  // Prefetch.cpp
  void prefetchNextIteration(tile::LoadOp load);

  // Atomics.cpp
  void lower(tile::AtomicOp op);

  // SharedAccess.cpp
  void lower(tilegpu::AllocOp op);
  void lower(tilegpu::ReadOp op);
  void lower(tilegpu::WriteOp op);
  void lower(tilegpu::PickOp op);

  // Reductions.cpp
  void lower(tile::ReduceOp op);
  void lower(tile::ScanOp op);

  // Fma.cpp
  void lowerToFma(tilegpu::MmaOp op);

  // Debugging.cpp
  void lower(tile::AssertOp op);
  void lower(tile::PrintOp op);

  ThreadBuilder &b;
  Emitter &gpu;
  Exchanges exchanges;
  /// The branches whose side is known in the code being emitted.
  llvm::DenseMap<mlir::Operation *, bool> decided;
  bool hasFailed = false;
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_LOWERING_H
