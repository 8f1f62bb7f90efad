/// Whole tensors, as host code makes, fills and copies them.

#ifndef TILEC_COMPILER_AUTODIFF_TENSORS_H
#define TILEC_COMPILER_AUTODIFF_TENSORS_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

/// An argument or a scratch.
struct Tensor {
  Value memory;
  llvm::SmallVector<Value> extents;

  static Tensor of(tile::ScratchOp scratch) {
    return {scratch, scratch.getExtents()};
  }
  mlir::Type getElement() const {
    return mlir::cast<tile::MemoryType>(memory.getType()).getElementType();
  }
  bool hasViews() const { return tile::listViews(memory).size() > 1; }
  /// All of it, as one tile. Its extents must be constants.
  Place getWholePlace(Builder &b) const;
};

/// Another tensor of the same extents, of which the same views can be taken.
class Twin {
public:
  /// With a new scratch, which `b` must build before any view is taken.
  Twin(Builder &b, const Tensor &original, mlir::Type element, bool isZeroed);
  /// With a tensor that exists, if the original has no views.
  Twin(const Tensor &original, Value memory);

  const Tensor &getTensor() const { return tensor; }
  /// What stands for `value`, which is the original or comes of it.
  Value get(Value value);

private:
  Tensor tensor;
  llvm::DenseMap<Value, Value> twins;
};

/// One of several copies of a tensor, which lie along a first dimension.
struct Slot {
  Value index = nullptr, count = nullptr;
};

/// Builds a grid that copies, and returns its store. With no `source` it stores
/// zeros.
tile::StoreOp copy(Builder &b, Value source, const Tensor &target,
                   Slot from = {}, Slot to = {});

/// Zeroes `tensor` with `b`, unless stores cover it before it is read.
void zeroUnlessStored(Builder &b, const Tensor &tensor);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_TENSORS_H
