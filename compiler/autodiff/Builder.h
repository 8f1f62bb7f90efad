#ifndef TILEC_COMPILER_AUTODIFF_BUILDER_H
#define TILEC_COMPILER_AUTODIFF_BUILDER_H

#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace tilec::autodiff {

using mlir::Value;

/// An axis ends at each of its lengths.
using Lengths = llvm::SmallVector<std::pair<int64_t, Value>, 2>;

/// The operands of an access that say which elements it reaches.
struct Place {
  llvm::SmallVector<Value> offsets = {}, extents = {};
  llvm::SmallVector<int64_t> axes = {}, steps = {};
  Lengths lengths = {};
  Value mask = nullptr;

  static Place of(tile::AccessOpInterface access);
  /// The same place in a clone.
  Place map(const mlir::IRMapping &mapping) const;
  /// Appends a dimension, which is fixed unless it is given an `axis`.
  void add(Value offset, Value extent, int64_t axis = -1);
};

/// The type in which derivatives of `type`, a scalar or tile, are computed.
mlir::Type getWideType(mlir::Type type);

/// Marks the exchange that `Builder::take` builds.
inline constexpr llvm::StringLiteral kTakeAttr = "diff.take";
inline bool isTake(mlir::Operation *op) { return op->hasAttr(kTakeAttr); }

/// Builds arithmetic on floats. A null derivative stands for zero.
class Builder : public TileBuilder {
public:
  using TileBuilder::TileBuilder;

  Value real(mlir::Type type, double value);
  Value convert(Value value, mlir::Type element);
  Value widen(Value value);
  /// `derivative`, or else the zeros that belong to `primal`.
  Value orZero(Value derivative, Value primal);

  Value fadd(Value a, Value b);
  Value fsub(Value a, Value b);
  Value fmul(Value a, Value b);
  Value fmul(Value a, double b) { return fmul(a, real(a.getType(), b)); }
  Value fdiv(Value a, Value b);
  Value fneg(Value a);
  Value fcompare(mlir::arith::CmpFPredicate predicate, Value a, Value b);
  /// Either side may be null.
  Value where(Value condition, Value a, Value b = nullptr);

  /// Gives `value` the `axis` of `shape` that a reduction has taken.
  Value spread(Value value, llvm::ArrayRef<int64_t> shape, int64_t axis);
  Value sum(Value tile, int64_t axis);
  Value slice(Value tile, int64_t axis, int64_t start, int64_t size,
              int64_t step = 1);
  Value concat(mlir::ValueRange tiles, int64_t axis);
  /// Swaps the last two axes.
  Value transpose(Value tile);
  /// Puts zeros past `lengths`.
  Value mask(Value tile, const Lengths &lengths);

  Value scratch(mlir::Type element, mlir::ValueRange extents, bool isZeroed);
  Value load(Value memory, const Place &place, llvm::ArrayRef<int64_t> shape);
  /// These two convert floats to the memory's type.
  tile::StoreOp store(Value tile, Value memory, const Place &place);
  tile::AtomicOp atomic(tile::AtomicKind kind, Value tile, Value memory,
                        const Place &place);
  /// Reads and leaves zeros, so that of several readers of an element only one
  /// gets it. They must all do the same with it, so it has a derivative.
  Value take(Value memory, const Place &place, mlir::Type type);
  /// Which positions of a tile of `shape` reach an element through `place`.
  Value testInside(const Place &place, llvm::ArrayRef<int64_t> shape);

  /// Opens a loop, and continues in its body.
  mlir::scf::ForOp enterLoop(Value start, Value stop, Value step,
                             mlir::ValueRange initial = {});
  /// Opens a branch, and continues in its first side.
  mlir::scf::IfOp enterIf(Value condition, mlir::TypeRange results);
  /// Ends the body or the side, and continues after its loop or branch.
  void yield(mlir::ValueRange values = {});
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_BUILDER_H
