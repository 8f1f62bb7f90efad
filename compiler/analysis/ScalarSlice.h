#ifndef TILEC_COMPILER_ANALYSIS_SCALARSLICE_H
#define TILEC_COMPILER_ANALYSIS_SCALARSLICE_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace tilec {

/// Whether `op` only works scalars out from scalars.
bool isScalarArithmetic(mlir::Operation *op);

/// The scalar arithmetic that works `values` out from those that `isGiven`,
/// with each op after those that it needs. None if it takes more than that, or
/// a chain of more than `depth` ops.
std::optional<llvm::SetVector<mlir::Operation *>>
findArithmetic(mlir::ValueRange values,
               llvm::function_ref<bool(mlir::Value)> isGiven, int depth = 16);

/// The scalar arithmetic that must move along if `op` moves up to `place`, in
/// the same block. None if its operands cannot be known there.
std::optional<llvm::SetVector<mlir::Operation *>>
findArithmeticToHoist(mlir::Operation *op, mlir::Operation *place);

/// The ops in `loop` that work out where `load` reads. None unless they are
/// scalar arithmetic on the counter.
std::optional<llvm::SetVector<mlir::Operation *>>
findAddressing(mlir::Operation *load, mlir::scf::ForOp loop);

/// The loads of `loop` that can come before all else, each after its
/// arithmetic, because nothing in `scope` writes what they read.
llvm::SetVector<mlir::Operation *> findEarlyLoads(mlir::scf::ForOp loop,
                                                  mlir::Operation *scope);

/// For an op whose results nothing needs, though loops may still carry them.
void eraseLeavingPoison(mlir::Operation *op);

/// All that some ops need within a grid or program: the values that they use,
/// and the loops and branches that decide whether they run.
class ScalarSlice {
public:
  explicit ScalarSlice(mlir::Operation *scope) : scope(scope) {}

  void add(mlir::Operation *root);
  void add(mlir::ValueRange roots);

  bool contains(mlir::Value value) const { return values.contains(value); }
  bool contains(mlir::Operation *op) const { return ops.contains(op); }

  /// Whether other warps could work the roots' operands out again, ahead of
  /// time: they need no tile, and no memory that the scope writes.
  bool canRunAhead() const;
  /// The same, but they may need tiles of which each thread can work out
  /// whichever elements it wants.
  bool canRunAheadWithIndices() const;

  /// The same for the loops and branches round `op`, and not for its operands.
  static bool canFollow(mlir::Operation *op, mlir::Operation *scope);

  /// Erases all else in `region`. Loops go on carrying poison in its place, for
  /// the canonicalizer to remove.
  void dropRest(mlir::Region &region) const;

private:
  void visit(mlir::Operation *op);
  void visit(mlir::Value value);

  mlir::Operation *scope;
  llvm::DenseSet<mlir::Value> values;
  llvm::DenseSet<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> worklist;
};

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_SCALARSLICE_H
