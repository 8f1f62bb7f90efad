/// What the text of a function does with a name. Every branch counts, so the
/// answers hold whatever the constants are.

#ifndef TILEC_COMPILER_SYNTAX_USES_H
#define TILEC_COMPILER_SYNTAX_USES_H

#include "compiler/syntax/Ast.h"

namespace tilec::syntax {

/// Calls `visit` on the nodes of `block`, those of nested functions too, each
/// before its parts.
void walk(const Block &block, llvm::function_ref<void(const Node &)> visit);

/// Calls `visit` on the parts that stand directly in `node`. Those of a
/// function are its defaults and its statements.
void forEachPart(const Node &node,
                 llvm::function_ref<void(const Node &)> visit);

/// Null unless `node` is a `def` or a `lambda`.
const Function *getFunction(const Node &node);

/// The names and subscripts among an assignment's targets.
llvm::SmallVector<const Expr *> flatten(llvm::ArrayRef<const Expr *> targets);

/// Whether `function` may read what `statement` leaves in `name`. A read that
/// only makes the name's next value counts if that value is read.
bool isReadAfter(const Function &function, const Stmt &statement,
                 llvm::StringRef name);

/// Whether `function` stores through `tensor` or a view of it, or passes one as
/// an argument that `mayStore` accepts.
bool isStoredOrPassed(
    const Function &function, llvm::StringRef tensor,
    llvm::function_ref<bool(const CallExpr &, size_t argument)> mayStore);

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_USES_H
