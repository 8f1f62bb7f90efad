/// The grids and loops round an op, as a space of iterations.

#ifndef TILEC_COMPILER_AUTODIFF_NEST_H
#define TILEC_COMPILER_AUTODIFF_NEST_H

#include "compiler/autodiff/Builder.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace tilec::autodiff {

/// An axis of a grid, or a `for` loop.
struct Level {
  mlir::BlockArgument counter;

  mlir::Operation *getOwner() const {
    return counter.getOwner()->getParentOp();
  }
  /// Null for a grid's axis.
  mlir::scf::ForOp getLoop() const {
    return mlir::dyn_cast<mlir::scf::ForOp>(getOwner());
  }
  Value getStop() const;
  /// Which iteration it is, from 0, in a clone that `mapping` leads to.
  Value buildOrdinal(Builder &b, const mlir::IRMapping &mapping = {}) const;
  /// A value of the host's, built with `b` before `grid`, that is at least the
  /// count of iterations. Null if data decide that.
  Value buildMostTrips(Builder &b, tile::GridOp grid) const;
};

/// Whether it is that of a level.
bool isCounter(Value value);

/// The levels that lie round `op` and within `scope`, outermost first. Fails if
/// a `while` loop does too.
llvm::FailureOr<llvm::SmallVector<Level>> listLevels(mlir::Operation *op,
                                                     mlir::Region *scope);

/// The ops of one kind in `root`, to change while they are gone through.
template <typename Op>
llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

/// The outermost grid that holds `op`, or is it. Null in host code.
tile::GridOp getLaunch(mlir::Operation *op);

/// How many iterations a loop with these bounds has.
Value buildTrips(Builder &b, Value start, Value stop, Value step);

/// As `Level::buildMostTrips`, for any integer scalar.
Value buildUpperBound(Builder &b, Value value, tile::GridOp grid);

/// Those of `op`, and what its regions use from outside.
llvm::SetVector<Value> listOperands(mlir::Operation *op);

/// All that `values` are computed from within `scope`: values, counters, and
/// what loops carry.
llvm::SetVector<Value> listSources(mlir::ValueRange values,
                                   mlir::Region *scope);

/// Moves what `values` are computed from up to before `start`. Fails, and moves
/// nothing, unless that is plain arithmetic.
mlir::LogicalResult hoistArithmetic(mlir::ValueRange values,
                                    mlir::Operation *start);

/// The length of the span whose stop `value` is, or null.
tile::LengthOp findSpanEndingAt(Value value);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_NEST_H
