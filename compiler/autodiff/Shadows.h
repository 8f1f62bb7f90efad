#ifndef TILEC_COMPILER_AUTODIFF_SHADOWS_H
#define TILEC_COMPILER_AUTODIFF_SHADOWS_H

#include "compiler/autodiff/Activity.h"
#include "compiler/autodiff/Parameters.h"

namespace tilec::autodiff {

/// The memory that holds the cotangents of tensors in reverse mode.
///
/// The reverse of a load adds to the shadow. That of a store takes from it and
/// leaves zeros, so that of several stores to an element only the last counts.
/// Where that cannot matter, it only reads.
class Shadows {
public:
  /// Makes those of the kernel's tensors, with `b` at its start.
  Shadows(Builder &b, const Activity &activity,
          llvm::ArrayRef<TensorPair> tensors);

  /// Makes that of a scratch, with `b` before all that will use it.
  void add(Builder &b, tile::ScratchOp primal, mlir::ValueRange extents);

  /// Null if nothing gives `memory` a cotangent.
  Value get(Value memory);
  /// Whether the reverse of a store to `memory` must leave zeros.
  bool needsClearing(Value memory) const;

  /// Copies the inputs' shadows to their gradients, with `b` at the end.
  void deliver(Builder &b, llvm::ArrayRef<TensorPair> tensors);

private:
  struct Shadow {
    Twin twin;
    bool needsClearing;
  };
  Shadow &make(Builder &b, const Tensor &primal, bool isZeroed);
  Shadow *find(Value memory) const;

  llvm::DenseMap<Value, std::unique_ptr<Shadow>> byStorage;
};

/// Turns adds that reach each element once into stores, and spares the copies
/// of `Shadows::deliver` where the gradient itself can take the writes.
void shortenDeliveries(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_SHADOWS_H
