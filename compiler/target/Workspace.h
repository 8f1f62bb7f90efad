#ifndef TILEC_COMPILER_TARGET_WORKSPACE_H
#define TILEC_COMPILER_TARGET_WORKSPACE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallString.h"

#include <string>

namespace tilec {

/// The program or the shared library that holds this code.
std::string getOwnPath();

/// A private folder to run programs in, which lasts as long as this object. Its
/// files have fixed names, so nothing that a user wrote reaches a command line.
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

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_WORKSPACE_H
