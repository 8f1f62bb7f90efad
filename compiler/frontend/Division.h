/// Division that is defined for all operands, from ops that are not.

#ifndef TILEC_COMPILER_FRONTEND_DIVISION_H
#define TILEC_COMPILER_FRONTEND_DIVISION_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

/// `//`, `cdiv` and `%`.
enum class Division : uint8_t { Floor, Ceiling, Remainder };

/// On integers. A zero divisor gives 0, and a quotient that is too large wraps.
mlir::Value createDivision(Emitter &e, Division kind, bool isSigned,
                           mlir::Value a, mlir::Value b);
/// `//` or `%` on floats, as NumPy has them.
mlir::Value createFloatDivision(Emitter &e, bool isRemainder, mlir::Value a,
                                mlir::Value b);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_DIVISION_H
