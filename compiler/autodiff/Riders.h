/// Once some of a loop's adds have a grid of their own, the others may have to
/// repeat its dots, as attention's queries would repeat the keys' scores. They
/// can ride along instead, as atomic adds, and the loop is then left idle.

#ifndef TILEC_COMPILER_AUTODIFF_RIDERS_H
#define TILEC_COMPILER_AUTODIFF_RIDERS_H

#include "compiler/autodiff/Nest.h"

namespace tilec::autodiff {

/// Adds, in a loop's own body, that do all that the loop is for.
class Riders {
public:
  /// Besides those that are `leaving` it. Where a sum of the loop is added to
  /// memory afterwards, an add of each term is built. Fails if the loop does
  /// anything else.
  mlir::LogicalResult find(mlir::scf::ForOp loop,
                           llvm::ArrayRef<tile::AtomicOp> leaving);
  llvm::ArrayRef<tile::AtomicOp> getAdds() const { return adds; }

  /// Erases the adds of the sums, since those of the terms will stand.
  void accept();
  /// Erases the adds of the terms.
  void reject();

private:
  mlir::LogicalResult sink(mlir::OpResult sum);

  llvm::SmallVector<tile::AtomicOp> adds, ofTerms, ofSums;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_RIDERS_H
