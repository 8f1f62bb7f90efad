/// From `.tile` source to the `tile` dialect.
///
///   Program program(options);
///   DiagnosticLog log(context, program);
///   if (failed(program.loadText(context, name, text)))
///     throw Error(log.take());
///   BuildResult built = program.build(context, "matmul", specialization);
///
/// Faults are reported as MLIR diagnostics on the context that is passed in. A
/// loaded program keeps no context and never changes, so threads may share it.

#ifndef TILEC_COMPILER_FRONTEND_FRONTEND_H
#define TILEC_COMPILER_FRONTEND_FRONTEND_H

#include "compiler/syntax/Limits.h"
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

struct LoadOptions {
  /// Imports are sought beside the importing file, then here.
  std::vector<std::string> includePaths = {};
  /// An editor's text for files, by their real paths, in place of the disk's.
  std::map<std::string, std::string> buffers = {};
  /// Names of the main file whose values only running Python would tell.
  std::vector<std::string> opaqueNames = {};
};

/// A kernel to check, and the values that are known of its parameters.
struct CheckRequest {
  std::string kernel;
  std::map<std::string, Constant> bound = {};
  /// The work to spend on trying the values that are left open.
  int64_t steps = limits::kSteps / 2;
};

struct BuildOptions {
  /// Reports nothing if the kernel fails a constant `assert`, which is how a
  /// combination of `tune` candidates is skipped.
  bool quietAsserts = false;
  /// A kernel that host code calls takes this one of its valid candidates, or
  /// else its first.
  int64_t calledCandidate = 1;
  /// How often the kernel will be differentiated. Declared gradients are built
  /// once for each time.
  int64_t differentiations = 0;
};

struct BuildResult {
  /// Holds one `func.func`, named as the kernel. Null if the build failed.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The build failed on a constant `assert`, and on nothing before it.
  bool failedAssert = false;
  /// A kernel that it calls may have a candidate after the one that it took.
  bool hasLaterCandidates = false;
};

/// A source file and all that it imports.
class Program {
public:
  explicit Program(LoadOptions options = {});
  Program(Program &&) noexcept;
  Program &operator=(Program &&) noexcept;
  ~Program();

  /// Parses the main file, which messages will call `name`, and its imports,
  /// and works out every kernel's signature. Call it once.
  llvm::LogicalResult loadText(mlir::MLIRContext &context, llvm::StringRef name,
                               llvm::StringRef text);

  /// The same, but keeps the faults for `check`. A function with a syntax error
  /// must not be built, nor one that calls it.
  void loadLeniently(mlir::MLIRContext &context, llvm::StringRef name,
                     llvm::StringRef text);

  const ModuleSet &getModules() const { return *modules; }

  /// The kernels that the main file defines, in order; or, if it defines none,
  /// those that it imports.
  llvm::ArrayRef<Signature> getKernels() const;

  /// One of those by its name, or as `name.vjp` the gradient that one declares.
  /// Null if there is none.
  const Signature *findKernel(llvm::StringRef name) const;

  /// Whether the text of that kernel leads to a plain function with a
  /// `@gradient`.
  bool usesDeclaredGradient(llvm::StringRef kernel) const;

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

  /// Reports what `findFaults` finds: see Check.h.
  llvm::LogicalResult check(mlir::MLIRContext &context,
                            llvm::ArrayRef<CheckRequest> requests) const;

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
