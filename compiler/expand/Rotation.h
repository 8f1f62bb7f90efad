#ifndef TILEC_COMPILER_EXPAND_ROTATION_H
#define TILEC_COMPILER_EXPAND_ROTATION_H

#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// A block of a loop, split into an early part and one that runs an iteration
/// late. The latter is the dots of stage 1 with what serves only them, loads
/// included, so the producer will fetch in the new order too.
class Rotation {
public:
  /// Where both parts read one stage of a ring, the late one gets an `await
  /// again`. Nothing else in the IR changes.
  explicit Rotation(mlir::Block &block);

  /// What the late ops take from their own iteration.
  llvm::ArrayRef<mlir::Value> getCrossing() const {
    return crossing.getArrayRef();
  }
  /// Whether late ops give this operand of the block's terminator.
  bool isLate(mlir::OpOperand &given) const {
    return llvm::is_contained(llvm::make_first_range(sums), given.get());
  }
  /// The value that the late ops add to, to make `sum`.
  mlir::Value getAddend(mlir::Value sum) const;

  /// The first iteration, which has no late part before it.
  void emitEarly(TileBuilder &b, mlir::IRMapping &early) const;
  /// The early part up to its last dot, the late part of the iteration before,
  /// and then the rest. `late` maps the crossing values, and may map late ops'
  /// results in advance.
  void emitBoth(TileBuilder &b, mlir::IRMapping &early,
                mlir::IRMapping &late) const;
  /// The last iteration's late part.
  void emitLate(TileBuilder &b, mlir::IRMapping &late) const;

private:
  void findLateOps();
  void splitRing(tilegpu::AwaitOp await);
  void splitEarlyOps();
  void findCrossing();

  mlir::Block &block;
  llvm::SetVector<mlir::Operation *> lateSet;
  /// Each in program order. `tail` is the early ops that should follow the late
  /// ones' end: they need a result, or replace an operand.
  llvm::SmallVector<mlir::Operation *> head, middle, tail;
  llvm::SetVector<mlir::Value> crossing;
  /// Each late result, with the value that stands for it in the next iteration.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> sums;
};

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_ROTATION_H
