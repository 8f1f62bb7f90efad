#ifndef TILEC_COMPILER_TRITON_RAISE_REWRITE_H
#define TILEC_COMPILER_TRITON_RAISE_REWRITE_H

#include "compiler/triton/raise/Placement.h"

namespace tilec::triton {

/// Makes the access that stands for the flat one, just before that, and returns
/// what stands for its result, if it has one. It makes no choices, and cannot
/// fail.
mlir::Value rewriteAccess(tile::AccessOpInterface flat, Symbols &symbols,
                          const Pattern &pattern, const Placement &placement);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_REWRITE_H
