#ifndef TILEC_COMPILER_DRIVER_SOURCE_H
#define TILEC_COMPILER_DRIVER_SOURCE_H

#include "compiler/frontend/Frontend.h"
#include "runtime/kernel/Call.h"

namespace tilec::driver {

/// A parsed program. It never changes, so threads may share it. Faults are
/// thrown as `Error`, in the form that a user should see.
class Source {
public:
  /// Messages call the text `name`, and its imports are sought beside that.
  static Source fromText(llvm::StringRef name, llvm::StringRef text,
                         std::vector<std::string> includePaths = {});

  const frontend::Program &getProgram() const { return program; }

  /// With an empty name, the only kernel.
  const Signature &findKernel(llvm::StringRef name) const;

  /// Reports the faults in `kernel` that follow from what is `bound`. Returns
  /// the text of any warnings.
  std::string check(const Signature &kernel,
                    const std::map<std::string, Constant> &bound) const;

  /// `file:line:column: severity: message`, the source line and a caret.
  std::string render(mlir::Location location, llvm::StringRef message,
                     mlir::DiagnosticSeverity severity =
                         mlir::DiagnosticSeverity::Error) const;

  /// Points `error` at the parameter of `kernel` that it is about.
  Error locate(const Signature &kernel, const ArgumentError &error) const;

private:
  explicit Source(std::vector<std::string> includePaths)
      : program(std::move(includePaths)) {}

  frontend::Program program;
};

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_SOURCE_H
