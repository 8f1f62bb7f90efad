#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PTX_EMITPTX_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PTX_EMITPTX_H

#include "mlir/IR/BuiltinOps.h"

namespace tilec::ptx {

/// Teaches a context to translate the dialects of device code.
void registerTranslations(mlir::DialectRegistry &registry);

struct Isa {
  /// As ptxas and LLVM spell it.
  std::string chip;
  /// 80 for PTX 8.0.
  int64_t version;
};

/// Both translate and optimise a module of `llvm.func`s, and return text.
///
/// Loops come out as they went in: neither LLVM nor ptxas may unroll one that
/// has no loop metadata of its own.
llvm::FailureOr<std::string> emitLlvm(mlir::ModuleOp device, const Isa &isa);
llvm::FailureOr<std::string> emitPtx(mlir::ModuleOp device, const Isa &isa);

} // namespace tilec::ptx

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PTX_EMITPTX_H
