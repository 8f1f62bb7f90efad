#ifndef TILEC_DIALECTS_TILE_TILEOPS_H
#define TILEC_DIALECTS_TILE_TILEOPS_H

#include "dialects/tile/KernelAttrs.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#include "dialects/tile/TileDialect.h.inc"
#include "dialects/tile/TileEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tile/TileTypes.h.inc"

namespace tilec::tile {

/// The shape of a tile, which is empty for a scalar.
llvm::ArrayRef<int64_t> getShape(mlir::Type type);
inline llvm::ArrayRef<int64_t> getShape(mlir::Value value) {
  return getShape(value.getType());
}

/// The tile of this shape, or `element` itself if the shape is empty.
mlir::Type getTileType(llvm::ArrayRef<int64_t> shape, mlir::Type element);

/// The bytes that one element of a scalar or tile takes in memory.
unsigned getElementBytes(mlir::Type type);

/// The argument or scratch whose elements `memory` reaches.
mlir::Value getStorage(mlir::Value memory);

/// `memory`, then the views that are taken of it, directly or not.
llvm::SmallVector<mlir::Value> listViews(mlir::Value memory);

/// What has been proved of the spans of an access, each time that it runs.
struct SpanFacts {
  /// Powers of two that divide the offset, the extent and the length in the
  /// tensor's contiguous dimension.
  int64_t offsetDivisor = 1, extentDivisor = 1, lengthDivisor = 1;
  /// No span starts below 0.
  bool neverNegative = false;
};

namespace detail {
mlir::LogicalResult verifyAccess(mlir::Operation *op);
} // namespace detail

} // namespace tilec::tile

#include "dialects/tile/TileInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/tile/TileOps.h.inc"

#endif // TILEC_DIALECTS_TILE_TILEOPS_H
