/// Constant numbers, which compute as Python's `int` and `float` do and have no
/// element type until they meet one.

#ifndef TILEC_COMPILER_FRONTEND_CONSTANTS_H
#define TILEC_COMPILER_FRONTEND_CONSTANTS_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

/// Of a constant integer or bool.
Integer getInteger(const Object &number);
double getDouble(const Object &number);

/// The type that a constant has when it is left alone.
ElementType getDefaultType(const Emitter &e, const Object &number);
/// `number` as an element of `type`; null if it does not fit.
mlir::TypedAttr fitConstant(Emitter &e, const Object &number, ElementType type);

/// An arithmetic, bit or comparison operator on two numbers.
Object foldBinary(Emitter &e, Operator op, const Operand &a, const Operand &b);
Object foldUnary(Emitter &e, Operator op, const Operand &a);

/// A constant integer; `role` names it in the error, as in "a capacity".
mlir::FailureOr<int64_t> expectInteger(Emitter &e, const Operand &operand,
                                       llvm::StringRef role);
mlir::FailureOr<bool> expectBool(Emitter &e, const Operand &operand,
                                 llvm::StringRef role);
mlir::FailureOr<ElementType> expectType(Emitter &e, const Operand &operand);
/// Checks the limits on a tuple's size.
Object makeTuple(Emitter &e, std::vector<Object> members);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_CONSTANTS_H
