#ifndef TILEC_COMPILER_TARGETS_AMD_CODEGEN_PADHAZARDS_H
#define TILEC_COMPILER_TARGETS_AMD_CODEGEN_PADHAZARDS_H

#include "llvm/Pass.h"

namespace tilec::amd {

/// Adds the wait states that LLVM's own pass misses where paths join.
llvm::Pass *createPadHazardsPass();

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_CODEGEN_PADHAZARDS_H
