/// Reverse mode computes again what it needs of a work item, from memory as it
/// was before the launch. What the item read of its own writes, or got from an
/// atomic, cannot be had that way. The forward run records that on a tape.

#ifndef TILEC_COMPILER_AUTODIFF_REPLAY_H
#define TILEC_COMPILER_AUTODIFF_REPLAY_H

#include "compiler/autodiff/Nest.h"

namespace tilec::autodiff {

class Replay {
public:
  /// Has `launch` record its tapes. Those that are never read are removed with
  /// the rest of the dead code.
  explicit Replay(tile::GridOp launch);

  /// Clones the ops of `block` with no effects, up to any grid in it. Its
  /// arguments must have been mapped.
  void run(Builder &b, mlir::Block &block);

  Value get(Value primal) const { return mapping.lookupOrDefault(primal); }
  llvm::SmallVector<Value> get(mlir::ValueRange primals) const;

  /// From the launch's values and ops to their latest clones.
  mlir::IRMapping mapping;

private:
  struct Tape {
    /// Null if the host cannot tell how long it must be.
    Value memory;
    llvm::SmallVector<Level> levels;
    llvm::SmallVector<Value> trips, extents;

    Place locate(Builder &b, const mlir::IRMapping &mapping) const;
  };
  static Tape record(mlir::Operation *op, tile::GridOp launch);
  Value read(Builder &b, mlir::Operation *op, const Tape &tape) const;

  llvm::DenseMap<mlir::Operation *, Tape> tapes;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_REPLAY_H
