/// From PTX to a cubin, and from a cubin to SASS. Faults are thrown as `Error`.

#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H

#include "runtime/support/CudaRelease.h"
#include "tilec/Error.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace tilec::ptx {

/// What ptxas says of one device function.
struct FunctionReport {
  std::string name;
  int registers = 0;
  /// Bytes for each thread.
  int stack = 0, spillStores = 0, spillLoads = 0;
};

struct Assembly {
  std::string cubin;
  std::vector<FunctionReport> functions;
  /// The C75xx messages: ptxas has serialised WGMMA, inserted a wait or ignored
  /// `setmaxnreg`, and still succeeds. Not all of them name their function.
  std::vector<std::string> slowdowns;
};

/// ptxas ran, and refused the PTX.
class RefusedPtx : public Error {
public:
  using Error::Error;
};

/// There is no ptxas that can serve.
class NoPtxas : public Error {
public:
  using Error::Error;
};

struct AssemblyOptions {
  /// The driver that is to load the cubin, if that is known.
  std::optional<CudaRelease> driver = std::nullopt;
  bool isForDebugger = false;
};

Assembly assemble(llvm::StringRef ptx, llvm::StringRef chip,
                  const AssemblyOptions &options = {});

std::string disassemble(llvm::StringRef cubin);

} // namespace tilec::ptx

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PTX_ASSEMBLE_H
