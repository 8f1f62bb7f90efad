/// Finds and runs the pieces of NVIDIA's toolkit. Faults are thrown as `Error`.

#ifndef TILEC_COMPILER_TARGETS_PTX_TOOLKIT_H
#define TILEC_COMPILER_TARGETS_PTX_TOOLKIT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallString.h"

#include <optional>
#include <string>

namespace tilec::ptx {

/// `$TILEC_PTXAS` if it is set. Otherwise the first on `PATH`, in `$CUDA_HOME`,
/// in /usr/local/cuda, in the `.deps` of the checkout that built this, or in
/// NVIDIA's wheels beside the one that holds this.
std::optional<std::string> findPtxas();

/// Another program of the toolkit: on `PATH`, beside ptxas, or where it might
/// be.
std::optional<std::string> findProgram(llvm::StringRef name);

/// `$TILEC_LIBDEVICE` if it is set, or else the toolkit's.
std::optional<std::string> findLibdevice();

/// A private folder that lasts as long as this object. Its files have fixed
/// names, so nothing that a user wrote reaches a command line.
class Workspace {
public:
  Workspace();
  Workspace(const Workspace &) = delete;
  Workspace &operator=(const Workspace &) = delete;
  ~Workspace();

  std::string getPath(llvm::StringRef name) const;
  /// Returns the file's path.
  std::string write(llvm::StringRef name, llvm::StringRef bytes) const;
  std::string read(llvm::StringRef name) const;

  struct Outcome {
    bool succeeded;
    /// Standard output and standard error.
    std::string output;
  };
  Outcome run(llvm::ArrayRef<llvm::StringRef> command) const;

private:
  llvm::SmallString<64> folder;
};

} // namespace tilec::ptx

#endif // TILEC_COMPILER_TARGETS_PTX_TOOLKIT_H
