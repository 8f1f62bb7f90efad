/// Raising turns the gathers of a flat kernel into spans of views, which get
/// vectors and TMA.
///
/// It reads each address as a polynomial (Reader.h), takes that apart by axes
/// (Pattern.h), and finds a view for it (Placement.h). All that this assumes of
/// the arguments and the grid is checked at each launch (Proof.h).
///
/// So an access has several *forms*, best first, and each relies on its own
/// facts:
///
///   0  a box, with bold assumptions    1  a box
///   2  rows, with bold assumptions     3  rows     4  flat
///
/// A variant is compiled for one form of each access, and fails a launch that
/// breaks their facts. A *survey* tells which forms a launch allows.

#ifndef TILEC_COMPILER_TRITON_RAISE_RAISE_H
#define TILEC_COMPILER_TRITON_RAISE_RAISE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::triton {

/// `forms` has a digit for each access to a tile, in order: the first form that
/// it may take. A missing digit is 0.
mlir::LogicalResult raiseAccesses(mlir::func::FuncOp kernel,
                                  llvm::StringRef forms);

/// In a survey, this is added for an operand of a dot that stays flat.
inline constexpr int kSlowOperand = 8;

/// Replaces the kernel's work by writing those digits, as numbers, to a new
/// argument `name` whose extent is `extent`. An access gets 0 if it can take
/// the best form that it has.
void surveyAccesses(mlir::func::FuncOp kernel, llvm::StringRef name,
                    llvm::StringRef extent);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_RAISE_H
