#ifndef TILEC_COMPILER_TARGET_OPTIMIZE_H
#define TILEC_COMPILER_TARGET_OPTIMIZE_H

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

/// What every back end does with its LLVM IR.
namespace tilec {

/// Brings in what `module` needs of `library`, as private to it.
void linkLibrary(llvm::Module &module, std::unique_ptr<llvm::Module> library);

/// LLVM's O3, without unrolling or vectorising.
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_OPTIMIZE_H
