/// Compiled kernels as C that needs only the GPU's driver.
///
/// The source starts with support/ and the C of the target, which do in C what
/// `Call`, `Executable` and a `GpuDevice` do. Each launch plan then becomes a
/// function, and each kernel a function that checks its arguments and picks a
/// plan.

#ifndef TILEC_COMPILER_HOST_C_EMITC_H
#define TILEC_COMPILER_HOST_C_EMITC_H

#include "runtime/store/Artifact.h"
#include "runtime/support/CDriver.h"

namespace tilec::c {

struct Files {
  std::string header, source;
};

/// `stem` is the files' name, less `.h` and `.c`, and goes in each function's.
/// Unless `includesHeader`, the source holds the header's text itself.
Files emitC(const std::vector<CompiledKernel> &kernels, const CDriver &driver,
            std::string_view stem, bool includesHeader);

} // namespace tilec::c

#endif // TILEC_COMPILER_HOST_C_EMITC_H
