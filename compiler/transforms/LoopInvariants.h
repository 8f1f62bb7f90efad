#ifndef TILEC_COMPILER_TRANSFORMS_LOOPINVARIANTS_H
#define TILEC_COMPILER_TRANSFORMS_LOOPINVARIANTS_H

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/SetVector.h"

namespace tilec {

/// The ops of a loop's body that give the same in every iteration. MLIR would
/// hoist them all, though a tile that stays in its loop takes fewer registers.
class LoopInvariants {
public:
  /// `isSteady` says which ops with effects on memory may count.
  LoopInvariants(mlir::LoopLikeOpInterface loop,
                 llvm::function_ref<bool(mlir::Operation *)> isSteady = {});

  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops.getArrayRef(); }
  bool contains(mlir::Value value);
  /// Moves what an invariant `value` needs to before the loop.
  void hoist(mlir::Value value);

private:
  mlir::LoopLikeOpInterface loop;
  llvm::SetVector<mlir::Operation *> ops;
};

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_LOOPINVARIANTS_H
