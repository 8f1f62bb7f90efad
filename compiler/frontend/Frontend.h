/// From `.tile` source to the `tile` dialect.
///
///   Program program(includePaths);
///   DiagnosticLog log(context, program);
///   if (failed(program.loadText(context, name, text)))
///     throw Error(log.take());
///   BuildResult built = program.build(context, "matmul", specialization);
///
/// Faults are reported as MLIR diagnostics on the context that is passed in. A
/// loaded program keeps no context and never changes, so threads may share it.

#ifndef TILEC_COMPILER_FRONTEND_FRONTEND_H
#define TILEC_COMPILER_FRONTEND_FRONTEND_H

#include "runtime/kernel/Specialization.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"

#include <memory>

namespace tilec::frontend {

class ModuleSet;

/// One file of a program, as UTF-8 with `\n` line ends.
struct SourceText {
  llvm::StringRef name, text;
};

struct BuildOptions {
  /// Reports nothing if the kernel fails a constant `assert`, which is how a
  /// combination of `tune` candidates is skipped.
  bool quietAsserts = false;
};

struct BuildResult {
  /// Holds one `func.func`, named as the kernel. Null if the build failed.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The build failed on a constant `assert`, and on nothing before it.
  bool failedAssert = false;
};

/// A source file and all that it imports.
class Program {
public:
  /// Imports are sought beside the importing file, then in `includePaths`.
  explicit Program(std::vector<std::string> includePaths = {});
  Program(Program &&) noexcept;
  Program &operator=(Program &&) noexcept;
  ~Program();

  /// Parses the main file, which messages will call `name`, and its imports,
  /// and works out every kernel's signature. Call it once.
  llvm::LogicalResult loadText(mlir::MLIRContext &context, llvm::StringRef name,
                               llvm::StringRef text);

  /// The kernels that the main file defines, in order; or, if it defines none,
  /// those that it imports.
  llvm::ArrayRef<Signature> getKernels() const;

  /// Every file that was read, the main one first.
  std::vector<SourceText> getSources() const;

  /// The place of a kernel's parameter, for an error about its argument. With
  /// no `parameter`, the place of the kernel's name.
  mlir::Location getLocation(mlir::MLIRContext &context, llvm::StringRef kernel,
                             llvm::StringRef parameter = "") const;

  /// Builds one variant of `kernel`. The function's arguments are the tensors
  /// that are present, the scalars and the run-time extents, in the order of
  /// the signature. `specialization` must bind every constant, and every type
  /// but those that only absent tensors use.
  BuildResult build(mlir::MLIRContext &context, llvm::StringRef kernel,
                    const Specialization &specialization,
                    BuildOptions options = {}) const;

  /// Reports the faults in `kernel` that follow from `bound` and the defaults,
  /// taking the first valid `tune` candidates. Whatever depends on a type or
  /// constant that is left unbound goes unchecked.
  llvm::LogicalResult check(mlir::MLIRContext &context, llvm::StringRef kernel,
                            const std::map<std::string, Constant> &bound) const;

  /// The text that a user sees for `diagnostic` and its notes, ending in a
  /// newline: `file:line:column: error: ...`, the source line and a caret. A
  /// diagnostic with no place in a file gives just `error: ...`.
  std::string render(const mlir::Diagnostic &diagnostic) const;

private:
  std::unique_ptr<ModuleSet> modules;
};

/// While it lives, collects the rendered text of every diagnostic on a context,
/// whichever part of the compiler raised it.
class DiagnosticLog {
public:
  DiagnosticLog(mlir::MLIRContext &context, const Program &program)
      : handler(&context, [this, &program](mlir::Diagnostic &diagnostic) {
          text += program.render(diagnostic);
        }) {}

  /// Returns the text so far, and forgets it.
  std::string take() { return std::exchange(text, {}); }

private:
  std::string text;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_FRONTEND_H
