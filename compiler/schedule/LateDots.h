#ifndef TILEC_COMPILER_SCHEDULE_LATEDOTS_H
#define TILEC_COMPILER_SCHEDULE_LATEDOTS_H

#include "compiler/schedule/Schedule.h"

/// Which dots of a loop can be pipelined, and what goes with them.
namespace tilec {

/// Whether `dot` can be issued in its loop's next iteration: nothing waits for
/// it but its own accumulator, and its right operand can be had then.
bool canRunLate(tile::DotOp dot, const Schedule &schedule);

/// Whether all the dots of `block` can stay in flight while those of the next
/// iteration are issued.
bool canStayInFlight(mlir::Block &block, const Schedule &schedule);

/// What runs an iteration late with some dots of one block: all that serves
/// only to make their right operands.
class LateOps {
public:
  LateOps(llvm::ArrayRef<tile::DotOp> dots, const Schedule &schedule);

  bool contains(mlir::Operation *op) const { return ops.contains(op); }
  /// The rings that early and late ops both read. The warps that compute hold
  /// two of their stages at once.
  llvm::ArrayRef<int64_t> getHeldRings() const { return held.getArrayRef(); }

private:
  llvm::DenseSet<mlir::Operation *> ops;
  llvm::SetVector<int64_t> held;
};

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_LATEDOTS_H
