#ifndef TILEC_COMPILER_FRONTEND_MODULESET_H
#define TILEC_COMPILER_FRONTEND_MODULESET_H

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Frontend.h"
#include "compiler/syntax/Names.h"

namespace tilec::frontend {

/// A file of the standard library, which is built into the compiler.
struct StandardFile {
  /// As it is imported, after `std.`.
  llvm::StringRef name, text;
};
llvm::ArrayRef<StandardFile> getStandardLibrary();

/// What tells a file from others, however it is reached.
std::string getRealPath(llvm::StringRef path);

/// The files of a program, parsed and with their top levels run.
class ModuleSet {
public:
  explicit ModuleSet(LoadOptions options) : options(std::move(options)) {}

  /// Loads the main file, and as much as its faults allow.
  void load(mlir::MLIRContext &context, llvm::StringRef name,
            llvm::StringRef text);

  struct File {
    syntax::SourceFile source;
    syntax::Module tree = {};
    std::map<const syntax::ImportStmt *, const File *> imports = {};
    const Frame *names = nullptr;
    bool isLoading = true;
    mutable std::unique_ptr<syntax::Names> resolved = nullptr;

    /// Resolves them on first use, so threads must not share this.
    const syntax::Names &resolveNames() const;
  };
  /// In the order of the text.
  llvm::ArrayRef<Report> getFaults() const { return faults; }
  const LoadOptions &getOptions() const { return options; }
  /// The main one comes first. There is none if it could not be read.
  const std::deque<File> &getFiles() const { return files; }
  llvm::ArrayRef<Signature> getSignatures() const { return signatures; }
  /// Null if no signature has this name. `name.vjp` is the one that `name`
  /// declares as its gradient.
  const Closure *findKernel(llvm::StringRef name) const {
    if (!name.consume_back(".vjp"))
      return kernels.lookup(name);
    const Closure *original = findKernel(name);
    return original ? original->gradient : nullptr;
  }
  unsigned getLastSerial() const { return lastSerial; }

private:
  File *readFile(syntax::Reporter &reporter, llvm::StringRef path,
                 SourceRange importedAt);
  File *addFile(syntax::Reporter &reporter, llvm::StringRef name,
                llvm::StringRef key, llvm::StringRef bytes,
                SourceRange importedAt);
  File *findImport(syntax::Reporter &reporter, const File &importer,
                   const syntax::ImportStmt &import);
  void runFiles(mlir::MLIRContext &context, syntax::Reporter &reporter);
  void listKernels();

  LoadOptions options;
  std::vector<Report> faults;
  std::deque<File> files;
  /// By real path, so that a file is read once however it is reached.
  llvm::StringMap<File *> filesByKey;
  /// Each file comes after those that it imports.
  std::vector<File *> order;
  uint64_t byteCount = 0;
  unsigned importDepth = 0, lastSerial = 0;
  Heap heap;
  std::vector<Signature> signatures;
  llvm::StringMap<const Closure *> kernels;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_MODULESET_H
