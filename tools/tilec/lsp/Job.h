#ifndef TILEC_TOOLS_TILEC_LSP_JOB_H
#define TILEC_TOOLS_TILEC_LSP_JOB_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/raw_ostream.h"

#include <sys/types.h>

namespace tilec::lsp {

/// Work in a forked child. That way it can be dropped at any moment, holds up
/// no request, and cannot bring the server down. It leaves no files behind.
class Job {
public:
  explicit Job(llvm::function_ref<void(llvm::raw_ostream &)> work);
  Job(const Job &) = delete;
  Job &operator=(const Job &) = delete;
  ~Job();

  /// To poll, before a `read` that must not block.
  int getDescriptor() const { return pipe; }
  /// Takes some output, and returns whether more may come.
  bool read();
  llvm::StringRef getOutput() const { return output; }

private:
  pid_t child = -1;
  int pipe = -1;
  llvm::SmallString<64> folder;
  std::string output;
};

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_JOB_H
