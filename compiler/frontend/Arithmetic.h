/// Python's operators on constants, tiles and spans, and the functions that are
/// as basic as they are.

#ifndef TILEC_COMPILER_FRONTEND_ARITHMETIC_H
#define TILEC_COMPILER_FRONTEND_ARITHMETIC_H

#include "compiler/frontend/Tiles.h"
#include "dialects/tile/Accuracy.h"

namespace tilec::frontend {

/// Any binary operator or comparison but `and` and `or`.
Object applyBinary(Emitter &e, Operator op, const Operand &a, const Operand &b);
/// `-`, `+` or `~`.
Object applyUnary(Emitter &e, Operator op, const Operand &a);
/// A constant `bool`, or a `bool` scalar.
Object getTruth(Emitter &e, const Operand &operand);

/// As `meet`, for operands that are then computed with: 8-bit floats are not,
/// nor is `bool` unless it meets a number.
mlir::FailureOr<std::vector<Tile>>
meetForArithmetic(Emitter &e, llvm::ArrayRef<Operand> operands);
mlir::LogicalResult checkInteger(Emitter &e, ElementType type,
                                 llvm::StringRef operation);

Object divide(Emitter &e, const Operand &a, const Operand &b,
              tile::Accuracy accuracy);
Object divideCeil(Emitter &e, const Operand &a, const Operand &b);
/// `maximum` or `minimum`.
Object takeExtreme(Emitter &e, bool isMaximum, const Operand &a,
                   const Operand &b);
mlir::Value createExtreme(Emitter &e, bool isMaximum, ElementType type,
                          mlir::Value a, mlir::Value b);
mlir::Value createComparison(Emitter &e, Operator op, ElementType type,
                             mlir::Value a, mlir::Value b);

/// Runs `compute` on `tiles`, which have met, as `f32` or `f64`. Narrower
/// floats are widened and the result rounded back; integers give `f32`.
Tile computeAsFloat(
    Emitter &e, llvm::ArrayRef<Tile> tiles,
    llvm::function_ref<mlir::Value(llvm::ArrayRef<mlir::Value>)> compute);

/// `a @ b`. `precision` is a string, or null.
Object multiplyMatrices(Emitter &e, const Operand &a, const Operand &b,
                        const Operand *precision = nullptr);
/// The same, with a scale for each block of an operand along the contraction.
/// Either may be null.
Object multiplyScaled(Emitter &e, std::array<Operand, 2> operands,
                      std::array<const Operand *, 2> scales,
                      const Operand *precision);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_ARITHMETIC_H
