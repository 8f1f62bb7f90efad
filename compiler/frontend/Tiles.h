/// Getting tiles out of operands, and bringing them to one type and shape.

#ifndef TILEC_COMPILER_FRONTEND_TILES_H
#define TILEC_COMPILER_FRONTEND_TILES_H

#include "compiler/frontend/Constants.h"

namespace tilec::frontend {

/// A tile as it is, a view loaded, or a constant in its default type.
mlir::FailureOr<Tile> expectTile(Emitter &e, const Operand &operand);
/// An integer scalar, as an `i64`. `role` is as for `expectInteger`.
mlir::FailureOr<mlir::Value> expectIndex(Emitter &e, const Operand &operand,
                                         llvm::StringRef role);
/// A `bool` scalar or tile.
mlir::FailureOr<Tile> expectMask(Emitter &e, const Operand &operand);
/// A list of constants and spans.
mlir::FailureOr<Shape> expectShape(Emitter &e, const Operand &operand);
mlir::FailureOr<int64_t> expectCapacity(Emitter &e, const Operand &operand);
/// A constant axis of a tile of `rank`, which may count from the end.
mlir::FailureOr<int64_t> expectAxis(Emitter &e, const Operand &operand,
                                    int64_t rank);
/// Checks that a tile of this shape may exist here.
mlir::LogicalResult checkShape(Emitter &e, const Shape &shape);

/// A constant number, if it fits, as a tile of `type` and `shape`.
mlir::FailureOr<Tile> materialize(Emitter &e, const Operand &number,
                                  ElementType type, const Shape &shape = {});
/// As `.to` does.
Tile convert(Emitter &e, const Tile &tile, ElementType type);
/// As a store does: a constant must fit, and a tile may only widen.
mlir::FailureOr<Tile> coerce(Emitter &e, const Operand &operand,
                             ElementType type);

/// Broadcasts `shape` and that of `tile`, which `range` gave, against each
/// other.
mlir::LogicalResult meetShape(Emitter &e, Shape &shape, const Tile &tile,
                              SourceRange range);
/// As `meetShape`, but `shape` only gains spans.
mlir::LogicalResult fitShape(Emitter &e, Shape &shape, const Tile &tile,
                             SourceRange range);
/// Gives `tile` a shape that it has met.
Tile broadcast(Emitter &e, const Tile &tile, const Shape &shape);
/// Makes axis `i` of `tile` axis `axes[i]` of `shape`.
Tile broadcast(Emitter &e, const Tile &tile, const Shape &shape,
               llvm::ArrayRef<int64_t> axes);
/// Regroups the elements; the caller sees to the spans.
Tile reshape(Emitter &e, const Tile &tile, const Shape &shape);

/// Gives the operands of an elementwise operation one type, and unless
/// `keepShapes` one shape.
mlir::FailureOr<std::vector<Tile>>
meet(Emitter &e, llvm::ArrayRef<Operand> operands, bool keepShapes = false);

/// The shortest of the bounds; null for a full axis.
mlir::Value getLength(Emitter &e, const Axis &axis);

/// The operands with which an op is told of the axes that are not full.
struct Lengths {
  Lengths(Emitter &e, const Shape &shape);
  llvm::SmallVector<mlir::Value> values;
  llvm::SmallVector<int64_t> axes;
};

/// Puts `fill` in the missing positions of `axis`, or of every axis, which is
/// then full.
Tile mask(Emitter &e, const Tile &tile, mlir::Value fill,
          std::optional<int64_t> axis = std::nullopt);

/// The integers from 0 along `axis`.
Tile createIota(Emitter &e, const Axis &axis,
                ElementType type = ElementType::I64);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_TILES_H
