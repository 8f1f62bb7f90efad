#ifndef TILEC_COMPILER_AUTODIFF_ACTIVITY_H
#define TILEC_COMPILER_AUTODIFF_ACTIVITY_H

#include "dialects/diff/DiffOps.h"

#include "mlir/IR/IRMapping.h"

namespace tilec::autodiff {

/// Which values and tensors vary with the inputs that are differentiated.
///
/// An integer varies only if it holds the bits of such a float, so that a float
/// which is made of them is noticed.
class Activity {
public:
  Activity(mlir::Block &body, llvm::ArrayRef<mlir::Value> inputs);

  /// A view varies if its storage does.
  bool varies(mlir::Value value) const;
  /// Whether it also holds floats, and so has a derivative.
  bool isActive(mlir::Value value) const;
  /// The clones in `mapping` vary as their originals do.
  void extendTo(const mlir::IRMapping &mapping);

private:
  void visit(mlir::Operation *op);
  void follow(mlir::Value from, mlir::Value to);
  void follow(mlir::ValueRange from, mlir::ValueRange to);

  llvm::DenseSet<mlir::Value> varied;
};

/// False for what an op of the `diff` dialect keeps from this differentiation.
bool isDerived(mlir::OpOperand &operand);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_ACTIVITY_H
