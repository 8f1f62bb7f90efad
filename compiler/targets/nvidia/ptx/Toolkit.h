/// Finds the pieces of NVIDIA's toolkit.

#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PTX_TOOLKIT_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PTX_TOOLKIT_H

#include "runtime/support/CudaRelease.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <vector>

namespace tilec::ptx {

/// Only `$TILEC_PTXAS`, if it is set. Otherwise all that are on `PATH`, in
/// `$CUDA_HOME`, in /usr/local/cuda*, in the `.deps` of the checkout that built
/// this, or in NVIDIA's and Triton's wheels beside the one that holds this.
std::vector<std::string> listPtxas();

/// Whether `$TILEC_PTXAS` is set.
bool isPtxasNamed();

/// Why no ptxas can run, whichever there are. Empty if one could.
std::string findObstacle();

/// What `ptxas` says that it is. A process asks each one once.
std::optional<CudaRelease> getRelease(const std::string &ptxas);

/// Why `ptxas` cannot serve, or nothing. It must be of the release `needed` or
/// later, and make cubins that `driver` loads, if there is one.
std::optional<std::string> findObjection(const std::string &ptxas,
                                         CudaRelease needed,
                                         std::optional<CudaRelease> driver);

/// The newest that can serve.
std::optional<std::string> choosePtxas(CudaRelease needed,
                                       std::optional<CudaRelease> driver);

/// How to get one that can.
std::string adviseOnPtxas(std::optional<CudaRelease> driver);

/// Another program of the toolkit, from where a ptxas might be.
std::optional<std::string> findProgram(llvm::StringRef name);

/// `$TILEC_LIBDEVICE` if it is set, or else a toolkit's.
std::optional<std::string> findLibdevice();
/// How to get one.
std::string adviseOnLibdevice();

} // namespace tilec::ptx

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PTX_TOOLKIT_H
