#ifndef TILEC_COMPILER_TRITON_POINTERS_H
#define TILEC_COMPILER_TRITON_POINTERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SmallBitVector.h"

namespace tilec::triton {

/// `tile` has no pointers, so each becomes an `i64` offset into the memory of
/// an argument: its *root*. This finds the roots.
///
/// A pointer such as `where(c, p, q)` has several. Their offsets then start
/// from origins that are far apart, so an access can try them all, and be
/// outside the memory of all but one.
class Pointers {
public:
  explicit Pointers(mlir::func::FuncOp kernel);

  /// The numbers of the arguments that `pointer` may come from.
  llvm::SmallVector<unsigned> getRoots(mlir::Value pointer) const;
  /// The offset that stands for the first element of a root's memory.
  int64_t getOrigin(unsigned root) const;
  bool isWritten(unsigned root) const { return written[root]; }
  /// Offsets count elements, unless some cast changes the size of those.
  bool countsBytes() const { return hasResizingCast; }

private:
  /// Returns whether anything has changed.
  bool propagate(mlir::Operation *op);
  bool flow(mlir::ValueRange from, mlir::ValueRange to);

  llvm::DenseMap<mlir::Value, llvm::SmallBitVector> roots;
  llvm::SmallBitVector written, mingled;
  bool hasResizingCast = false;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_POINTERS_H
