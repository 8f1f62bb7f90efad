/// The reverse of a launch: a grid of the same work items, each of which
/// replays its own arithmetic and then runs through it backward. Cotangents
/// come from the shadows of what the item stored, and go to those of what it
/// loaded.

#ifndef TILEC_COMPILER_AUTODIFF_ADJOINT_H
#define TILEC_COMPILER_AUTODIFF_ADJOINT_H

#include "compiler/autodiff/Demand.h"
#include "compiler/autodiff/Replay.h"
#include "compiler/autodiff/Shadows.h"

namespace tilec::autodiff {

/// Builds it with `b`, where memory is as it was before `launch`.
mlir::LogicalResult reverseLaunch(Builder &b, tile::GridOp launch,
                                  const Activity &activity, Shadows &shadows);

/// Reverses one block.
class Adjoint {
public:
  /// What all the blocks of a launch share.
  struct Launch {
    const Activity &activity;
    Shadows &shadows;
    /// It must not see the tapes' stores, and so comes first.
    Demand demand;
    Replay replay;
    bool hasFailed = false;
  };
  Adjoint(Builder &b, Launch &launch) : b(b), launch(launch) {}

  // Adjoint.cpp
  /// Replays and reverses `block`, whose yielded values have the cotangents
  /// `given`. Any may be null.
  void run(mlir::Block &block, llvm::ArrayRef<Value> given);
  void reverse(tile::GridOp grid);

private:
  void reverse(mlir::Operation *op);
  void reverse(mlir::scf::IfOp branch);
  void reverse(mlir::scf::ForOp loop);
  void reverseInOrder(mlir::scf::ForOp loop);
  void reverseBackward(mlir::scf::ForOp loop);
  void reverse(tile::LoadOp load);
  void reverse(tile::StoreOp store);
  void reverse(tile::AtomicOp atomic);
  void refuse(mlir::Operation *op, const llvm::Twine &reason);

  bool isActive(Value value) const { return launch.activity.isActive(value); }
  /// Whether any cotangent comes out of `op`.
  bool isNeeded(mlir::Operation *op) const;
  bool takesAnyOrder(mlir::scf::ForOp loop) const;
  /// The active values from outside that the regions of `op` use.
  llvm::SmallVector<Value> listCaptured(mlir::Operation *op) const;
  /// The cotangents of `values`, with zeros for those that have none.
  llvm::SmallVector<Value> getAll(mlir::ValueRange values);
  /// Adds to the cotangent of a value, in the form that `Demand` says.
  void add(Value value, Value term);
  /// The same, for a term that is unspecified past the lengths of `use`.
  void add(mlir::OpOperand &use, Value term);
  /// Puts zeros past those of the primal's `lengths` that `others` lacks.
  Value mask(Value term, Lengths lengths, const Lengths &others = {});

  // Transposes.cpp
  /// The cotangent of `result`, with zeros past its lengths along `axes`.
  Value getPadded(Value result, llvm::ArrayRef<int64_t> axes);
  /// Those of the active results of `op`, all unspecified past the same
  /// lengths, none of which is along the `padded` axes. The others are null.
  llvm::SmallVector<Value> getShared(mlir::Operation *op,
                                     llvm::ArrayRef<int64_t> padded);
  void transpose(tile::BroadcastOp op);
  void transpose(tile::PermuteOp op);
  void transpose(tile::ReshapeOp op);
  void transpose(tile::SliceOp op);
  void transpose(tile::ConcatOp op);
  void transpose(tile::GatherOp op);
  void transpose(tile::MaskOp op);
  void transpose(tile::DotOp op);
  void transpose(tile::SortOp op);
  void transpose(tile::ReduceOp op);
  void transpose(tile::ScanOp op);

  Builder &b;
  Launch &launch;
  llvm::DenseMap<Value, Value> cotangents;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_ADJOINT_H
