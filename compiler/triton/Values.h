/// The ops of TTIR that only compute: each gives the values of its results.

#ifndef TILEC_COMPILER_TRITON_VALUES_H
#define TILEC_COMPILER_TRITON_VALUES_H

#include "dialects/tile/TileBuilder.h"

namespace tilec::triton {

/// An op of TTIR, with its operands and the type of its first result already
/// converted.
struct Computation {
  mlir::Operation *op;
  llvm::ArrayRef<mlir::Value> operands;
  mlir::Type type;
};

// Shapes.cpp

/// Empty unless the op only makes or moves elements.
llvm::SmallVector<mlir::Value> convertShapeOp(TileBuilder &b,
                                              const Computation &c);
mlir::Value reshape(TileBuilder &b, mlir::Value value,
                    llvm::ArrayRef<int64_t> shape);
mlir::Value broadcast(TileBuilder &b, mlir::Value value,
                      llvm::ArrayRef<int64_t> shape,
                      llvm::ArrayRef<int64_t> axes);

// Arithmetic.cpp

/// Null unless the op is arithmetic that `tile` spells differently.
mlir::Value convertArithmetic(TileBuilder &b, const Computation &c);
mlir::Value convertFloat(TileBuilder &b, mlir::Value value, mlir::Type element);
/// The type of `value`, with other elements.
mlir::Type withElement(mlir::Value value, mlir::Type element);
/// The same bits, as integers.
mlir::Value getBits(TileBuilder &b, mlir::Value value);

// Dots.cpp

mlir::Value convertDot(TileBuilder &b, const Computation &c);
mlir::Value convertScaledDot(TileBuilder &b, const Computation &c);

// Libdevice.cpp

/// Null if tilec lacks the function.
mlir::Value convertLibdevice(TileBuilder &b, const Computation &c);

// Combiners.cpp

/// Whether a predicate holds at every position.
mlir::Value holdsEverywhere(TileBuilder &b, mlir::Value predicate);
mlir::Value convertHistogram(TileBuilder &b, const Computation &c);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_VALUES_H
