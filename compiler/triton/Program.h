/// From a Triton kernel's TTIR to the `tile` dialect.
///
///   TTIR ─parse→ one structured function ─convert→ flat `tile` ─raise→ spans
///
/// Faults are reported as diagnostics, and a loaded program never changes, as
/// with `frontend::Program`.

#ifndef TILEC_COMPILER_TRITON_PROGRAM_H
#define TILEC_COMPILER_TRITON_PROGRAM_H

#include "compiler/frontend/Frontend.h"
#include "compiler/syntax/Source.h"
#include "compiler/triton/Interface.h"

#include <deque>

namespace tilec::triton {

class Program {
public:
  /// Whether a file of this name holds TTIR.
  static bool isTtir(llvm::StringRef name) { return name.ends_with(".ttir"); }

  Program(llvm::StringRef name, llvm::StringRef text);

  /// Works out the signature, and fails if tilec cannot take the kernel.
  llvm::LogicalResult load(mlir::MLIRContext &context);

  const Signature &getKernel() const { return interface.signature; }
  frontend::SourceText getSource() const { return {name, text}; }
  /// Of the kernel's `def`.
  mlir::Location getLocation(mlir::MLIRContext &context) const;

  /// Null if it fails.
  mlir::OwningOpRef<mlir::ModuleOp>
  build(mlir::MLIRContext &context, const Specialization &specialization) const;

  /// Quotes the user's Python, where that can be read.
  std::string render(const mlir::Diagnostic &diagnostic) const;

private:
  void readFiles(mlir::func::FuncOp kernel);

  std::string name, text;
  Interface interface;
  std::string definingFile;
  syntax::Position definition{1, 1};
  std::deque<syntax::SourceFile> files;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_PROGRAM_H
