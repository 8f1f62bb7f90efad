#ifndef TILEC_COMPILER_ANALYSIS_DEPENDENCES_H
#define TILEC_COMPILER_ANALYSIS_DEPENDENCES_H

#include "dialects/tile/TileOps.h"

/// What needs what, within a block and round a loop.
namespace tilec {

/// The ops of `block`, its terminator apart, that need `value` or what comes of
/// it.
llvm::SetVector<mlir::Operation *> getDependents(mlir::Value value,
                                                 mlir::Block *block);

/// The operands of `op`, and what its regions take from outside.
llvm::SetVector<mlir::Value> getInputs(mlir::Operation *op);

/// Whether `value` is made in `scope`, or is an argument of one of its blocks.
inline bool isMadeIn(mlir::Value value, mlir::Operation *scope) {
  return scope->isAncestor(value.getParentBlock()->getParentOp());
}

/// Whether `op` is a loop, a branch, or the end of one's block.
bool isControl(mlir::Operation *op);
/// The value of a loop or branch that `use`, by such an op, flows into.
mlir::Value getCarrier(mlir::OpOperand &use);

/// That, and the argument under which a loop's body sees it.
llvm::SmallVector<mlir::Value, 2> getCarriers(mlir::OpOperand &use);

/// The innermost loop round `block`, if only branches lie between the two.
mlir::Operation *getLoopRound(mlir::Block *block);

/// The way of a value that `block` gives, through its branches and round its
/// loop, back to `block`.
struct Recurrence {
  /// The same value, as the next run of `block` sees it.
  mlir::Value earlier;
  /// And as the loop gives it in the end.
  mlir::Value last;
};

/// `given` is an operand of a terminator. None unless that block alone reads or
/// changes the value while the loop runs.
std::optional<Recurrence> findRecurrence(mlir::OpOperand &given);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_DEPENDENCES_H
