/// From PTX to a cubin, and from a cubin to SASS. Faults are thrown as `Error`.

#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H

#include "compiler/target/Tools.h"
#include "runtime/support/CudaRelease.h"

#include "llvm/ADT/StringRef.h"

namespace tilec::ptx {

struct AssemblyOptions {
  /// The driver that is to load the cubin, if that is known.
  std::optional<CudaRelease> driver = std::nullopt;
  bool isForDebugger = false;
};

/// Its slowdowns are the C75xx messages: ptxas has serialised WGMMA, inserted a
/// wait or ignored `setmaxnreg`.
Binary assemble(llvm::StringRef ptx, llvm::StringRef chip,
                const AssemblyOptions &options = {});

std::string disassemble(llvm::StringRef cubin);

} // namespace tilec::ptx

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H
