#ifndef TILEC_COMPILER_TRANSFORMS_PASSES_H
#define TILEC_COMPILER_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tilec {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/transforms/Passes.h.inc"

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_PASSES_H
