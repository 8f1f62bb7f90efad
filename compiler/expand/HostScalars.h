#ifndef TILEC_COMPILER_EXPAND_HOSTSCALARS_H
#define TILEC_COMPILER_EXPAND_HOSTSCALARS_H

#include "dialects/tile/TileBuilder.h"

namespace tilec {

/// A divisor with its reciprocal, which is worked out once, on the host. A GPU
/// takes a hundred instructions and twenty registers to divide, and a dozen
/// instructions to multiply. All is in unsigned 64-bit numbers.
struct Divisor {
  mlir::Value value, reciprocal;

  /// `value` is not 0.
  static Divisor get(TileBuilder &b, mlir::Value value);
  /// For a count, which divides as 1 if it is less.
  static Divisor getForCount(TileBuilder &b, mlir::Value count) {
    return get(b, b.smax(count, 1));
  }

  /// The quotient and the remainder.
  std::pair<mlir::Value, mlir::Value> divide(TileBuilder &b,
                                             mlir::Value number) const;
};

/// The items of a grid with these `counts`.
mlir::Value countItems(TileBuilder &b, mlir::ValueRange counts);

/// Turns the signed 64-bit divisions in `grid` by what the host knows into
/// multiplications.
void divideByReciprocals(tile::GridOp grid);

/// Leaves to the host the integers that are the same throughout `program`. As
/// parameters they take no registers.
void moveInvariantsToHost(mlir::Operation *program);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_HOSTSCALARS_H
