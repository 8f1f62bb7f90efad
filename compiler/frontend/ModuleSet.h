#ifndef TILEC_COMPILER_FRONTEND_MODULESET_H
#define TILEC_COMPILER_FRONTEND_MODULESET_H

#include "compiler/frontend/Evaluator.h"

namespace tilec::frontend {

/// A file of the standard library, which is built into the compiler.
struct StandardFile {
  /// As it is imported, after `std.`.
  llvm::StringRef name, text;
};
llvm::ArrayRef<StandardFile> getStandardLibrary();

/// The files of a program, parsed and with their top levels run.
class ModuleSet {
public:
  explicit ModuleSet(std::vector<std::string> includePaths)
      : includePaths(std::move(includePaths)) {}

  /// Loads the main file.
  void load(mlir::MLIRContext &context, syntax::Reporter &reporter,
            llvm::StringRef name, llvm::StringRef text);

  struct File {
    syntax::SourceFile source;
    syntax::Module tree = {};
    std::map<const syntax::ImportStmt *, const File *> imports = {};
    const Frame *names = nullptr;
    bool isLoading = true;
  };
  /// The main one comes first.
  const std::deque<File> &getFiles() const { return files; }
  llvm::ArrayRef<Signature> getSignatures() const { return signatures; }
  /// Null if no signature has this name.
  const Closure *findKernel(llvm::StringRef name) const {
    return kernels.lookup(name);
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
  void listKernels();

  std::vector<std::string> includePaths;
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
