/// From reports to MLIR diagnostics, and from those to the text that users see.

#ifndef TILEC_COMPILER_FRONTEND_RENDER_H
#define TILEC_COMPILER_FRONTEND_RENDER_H

#include "compiler/syntax/Reporter.h"

#include "mlir/IR/Diagnostics.h"

namespace tilec::frontend {

mlir::Location getLocation(mlir::MLIRContext &context,
                           syntax::SourceRange range);

/// Fails if there are any.
mlir::LogicalResult emitReports(mlir::MLIRContext &context,
                                llvm::ArrayRef<syntax::Report> reports);

/// Quotes the lines that `files` have.
std::string renderDiagnostic(const mlir::Diagnostic &diagnostic,
                             llvm::ArrayRef<const syntax::SourceFile *> files);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_RENDER_H
