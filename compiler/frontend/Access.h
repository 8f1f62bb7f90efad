/// Indexing: of tensors, which loads or names a place to store to, and of
/// tiles.

#ifndef TILEC_COMPILER_FRONTEND_ACCESS_H
#define TILEC_COMPILER_FRONTEND_ACCESS_H

#include "compiler/frontend/Tiles.h"

namespace tilec::frontend {

/// One entry between square brackets.
struct Index {
  enum class Kind : uint8_t { Object, Slice, Ellipsis };
  Kind kind = Kind::Slice;
  /// Every kind has the range.
  Operand object = {};
  std::optional<int64_t> start = {}, stop = {};
  int64_t step = 1;
  /// In place of those, in a slice that host code takes of a tensor.
  mlir::Value movingStart = nullptr, movingStop = nullptr;

  bool isNewAxis() const { return kind == Kind::Object && object.is<None>(); }
  /// The first position and the count that a slice takes of `size`, as in
  /// Python.
  std::pair<int64_t, int64_t> resolve(int64_t size) const;
};

/// The elements of a tensor that the positions of a tile pair with. The lists
/// have an entry for each dimension, as in the IR's accesses.
struct Place {
  View view;
  SourceRange range;
  Shape shape = {};
  llvm::SmallVector<mlir::Value> offsets = {}, extents = {};
  llvm::SmallVector<int64_t> axes = {}, steps = {};
};

/// A view of the whole of `memory`.
View makeView(mlir::Value memory, ElementType type, bool isWritable,
              SourceRange name, std::vector<View::Dim> dims);
/// A new `tile.scratch`.
View createScratch(Emitter &e, ElementType type, std::vector<View::Dim> dims,
                   bool isZeroed, SourceRange name);
/// A constant if the extent is one, or else an `i64` scalar.
Object getExtent(const View::Dim &dim);

/// An index of a tensor that fixes a dimension.
mlir::FailureOr<mlir::Value> expectScalarIndex(Emitter &e,
                                               const Operand &index);
/// Checks that no constant in a slice of a tensor is negative.
mlir::LogicalResult checkForwards(Emitter &e, const Index &slice);

/// Applies `indices` to `tensor`, which is a view. The missing ones are `:`.
mlir::FailureOr<Place> locate(Emitter &e, const Operand &tensor,
                              llvm::ArrayRef<Index> indices, SourceRange range);
/// Broadcasts `operands` to `place`, whose axes gain their spans. Null operands
/// give null values.
mlir::FailureOr<llvm::SmallVector<mlir::Value>>
fitToPlace(Emitter &e, Place &place, llvm::ArrayRef<const Operand *> operands);
mlir::LogicalResult checkWritable(Emitter &e, const Place &place);

Tile load(Emitter &e, const Place &place, mlir::Value mask = nullptr,
          mlir::Value other = nullptr);
/// `mask`, if there is one, is a `bool` tile.
mlir::LogicalResult store(Emitter &e, Place place, const Operand &value,
                          const Operand *mask = nullptr);

/// `base[indices]`, for a tensor, a tile, a tuple or a list.
Object subscript(Emitter &e, const Operand &base,
                 llvm::ArrayRef<Index> indices);

/// Replaces the `...` by as many `:` as `rank` leaves room for, and checks that
/// there are not too many indices.
mlir::FailureOr<std::vector<Index>>
expandIndices(Emitter &e, const Operand &base, size_t rank,
              llvm::ArrayRef<Index> indices);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_ACCESS_H
