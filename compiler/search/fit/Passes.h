#ifndef TILEC_COMPILER_SEARCH_FIT_PASSES_H
#define TILEC_COMPILER_SEARCH_FIT_PASSES_H

#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Pass/Pass.h"

namespace tilec {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/search/fit/Passes.h.inc"

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_FIT_PASSES_H
