/// Advice for authors who come from Triton, CUDA, PyTorch or NumPy.

#ifndef TILEC_COMPILER_FRONTEND_HABITS_H
#define TILEC_COMPILER_FRONTEND_HABITS_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

/// What to write in place of `name`; empty if it is not a known habit.
std::string findAdvice(llvm::StringRef name);
/// The element type that others call `name`, such as f16 for `float16`.
std::optional<ElementType> findForeignType(llvm::StringRef name);
/// Whether `name` is what a library is usually imported as.
bool isForeignModule(llvm::StringRef name);
/// The error for a `name` that is neither built in nor among `known`.
Report diagnoseUnknownName(SourceRange name,
                           std::vector<llvm::StringRef> known);
/// The error for the likes of `tl.exp`, where `module` is `tl`.
Report diagnoseForeignMember(const syntax::AttributeExpr &member,
                             llvm::StringRef module);
/// Fails if `a + b` adds offsets to a tensor as to a pointer.
mlir::LogicalResult refusePointerArithmetic(Emitter &e, const Operand &a,
                                            const Operand &b);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_HABITS_H
