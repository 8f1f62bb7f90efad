/// Whether accesses ever reach an element twice. Each answer errs toward yes.
///
/// An access comes by each element once if its place tells the iteration:
///
///   for i, j in grid(R, J):
///       y[i, span(j * 64, 64)] = ...
///
/// The first index gives `i`. The second gives `j`, since a step of `j` moves
/// the span past its own end.

#ifndef TILEC_COMPILER_AUTODIFF_OVERLAP_H
#define TILEC_COMPILER_AUTODIFF_OVERLAP_H

#include "compiler/autodiff/Nest.h"

namespace tilec::autodiff {

/// The counters within `scope` that an element tells, whichever of `accesses`
/// reaches it.
llvm::DenseSet<Value>
findToldCounters(llvm::ArrayRef<tile::AccessOpInterface> accesses,
                 mlir::Region *scope);

/// Whether `accesses`, taken together, reach no element twice in one run of
/// `scope`.
bool reachOnce(llvm::ArrayRef<tile::AccessOpInterface> accesses,
               mlir::Region *scope);

/// Whether `op` adds floats atomically, in any order and with its result
/// unused.
bool isPlainAdd(mlir::Operation *op);

/// The accesses to `storage` and to its views.
llvm::SmallVector<tile::AccessOpInterface> listAccesses(Value storage);

/// Whether `op`, or an op in it, reads memory that its launch writes.
bool readsChangingMemory(mlir::Operation *op);

/// Whether `load` may see what its own work item has written.
bool maySeeOwnWrite(tile::LoadOp load);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_OVERLAP_H
