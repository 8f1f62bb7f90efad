#ifndef TILEC_COMPILER_AUTODIFF_PARTIALS_H
#define TILEC_COMPILER_AUTODIFF_PARTIALS_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

/// `factor` times the derivative of an elementwise op by one of its operands.
/// That is a term of the tangent in forward mode, and of the operand's
/// cotangent in reverse.
Value multiplyByPartial(Builder &b, mlir::OpOperand &operand, Value factor);

/// The element type in which derivatives go through `dot`.
mlir::Type getOperandType(tile::DotOp dot);

/// `left @ right`, with that type and the precision of `dot`.
Value multiplyAs(Builder &b, tile::DotOp dot, Value left, Value right);

/// Reports that what stands at `place` cannot be differentiated.
void emitRefusal(mlir::Location place, const llvm::Twine &reason);

/// Why these have no derivative.
inline constexpr llvm::StringLiteral
    kBitsReason = "this float is made of another's bits; pass that one through "
                  "'detach', or declare a '@gradient'",
    kOldReason = "what this atomic returns depends on the order of the work "
                 "items; pass it through 'detach'",
    kAtomicReason = "a float passes through this atomic, and only 'atomic_add' "
                    "has a derivative; pass the float through 'detach'";

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_PARTIALS_H
