#ifndef TILEC_COMPILER_ANALYSIS_SUMS_H
#define TILEC_COMPILER_ANALYSIS_SUMS_H

#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

/// Values that only gather terms, in an order that does not matter.
namespace tilec {

/// The op with which `reduce` combines, if it does nothing else and that op is
/// a sum, a maximum or a minimum. Otherwise null.
mlir::Operation *getCombiner(tile::ReduceOp reduce);

/// If all that its loop does with `carried` is to combine it with terms that do
/// not depend on it, by one such op or by dots, the name of that op.
std::optional<mlir::OperationName> findCombiner(mlir::BlockArgument carried);

/// Whether `loop` carries such values and no others, so that its warps need not
/// meet until it ends.
bool onlySums(mlir::scf::ForOp loop);

/// Whether `reduce` stands in such a loop, and no op there needs more of it
/// than each thread's own part.
bool isDeferred(tile::ReduceOp reduce);

/// The element that `combiner` leaves any other alone with.
mlir::TypedAttr getIdentity(mlir::OperationName combiner, mlir::Type element);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_SUMS_H
