#ifndef TILEC_COMPILER_DRIVER_SOURCE_H
#define TILEC_COMPILER_DRIVER_SOURCE_H

#include "compiler/frontend/Frontend.h"
#include "runtime/kernel/Call.h"
#include "runtime/support/Fork.h"

#include <mutex>

namespace tilec::triton {
class Program;
} // namespace tilec::triton

namespace tilec::driver {

/// A parsed program. It never changes, so threads may share it. Faults are
/// thrown as `Error`, in the form that a user should see.
class Source {
public:
  /// Messages call the text `name`, and its imports are sought beside that.
  /// A name that ends in `.ttir` is that of a Triton kernel.
  static Source fromText(llvm::StringRef name, llvm::StringRef text,
                         frontend::LoadOptions options = {});
  /// The same, but leaves the faults in the text for `check` to throw.
  static Source fromDraft(llvm::StringRef name, llvm::StringRef text,
                          frontend::LoadOptions options);

  /// Empty for a Triton kernel.
  const frontend::Program &getProgram() const { return program; }
  bool isTriton() const { return ttir != nullptr; }

  /// These are as in `frontend::Program`, for either language.
  llvm::ArrayRef<Signature> getKernels() const;
  std::vector<frontend::SourceText> getSources() const;
  mlir::Location getLocation(mlir::MLIRContext &context, llvm::StringRef kernel,
                             llvm::StringRef parameter = "") const;
  std::string render(const mlir::Diagnostic &diagnostic) const;

  /// With an empty name, the only kernel. A name such as `softmax.vjp` gives
  /// one that is derived.
  const Signature &findKernel(llvm::StringRef name) const;

  /// As `Program::build`, for derived kernels too.
  frontend::BuildResult build(mlir::MLIRContext &context,
                              llvm::StringRef kernel,
                              const Specialization &specialization,
                              frontend::BuildOptions options) const;

  /// Throws the faults that `frontend::findFaults` finds.
  void check(llvm::ArrayRef<frontend::CheckRequest> requests) const;

  /// `file:line:column: severity: message`, the source line and a caret.
  std::string render(mlir::Location location, llvm::StringRef message,
                     mlir::DiagnosticSeverity severity =
                         mlir::DiagnosticSeverity::Error) const;

  /// Points `error` at the parameter of `kernel` that it is about.
  Error locate(const Signature &kernel, const ArgumentError &error) const;

private:
  explicit Source(frontend::LoadOptions options)
      : program(std::move(options)) {}

  static Source fromTtir(llvm::StringRef name, llvm::StringRef text);
  /// Runs `action` in a context of its own, and throws what it reports if it
  /// fails.
  void throwOnFailure(
      llvm::function_ref<llvm::LogicalResult(mlir::MLIRContext &)> action)
      const;

  frontend::Program program;
  struct Derived {
    std::mutex mutex;
    llvm::StringMap<Signature> signatures;
  };
  std::unique_ptr<ProcessLocal<Derived>> derived =
      std::make_unique<ProcessLocal<Derived>>();
  std::shared_ptr<const triton::Program> ttir;
};

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_SOURCE_H
