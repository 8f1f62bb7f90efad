#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PASSES_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PASSES_H

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilec {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/targets/nvidia/Passes.h.inc"

} // namespace tilec

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PASSES_H
