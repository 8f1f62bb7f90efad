/// Lists of tensors, whose length only the launch knows.

#ifndef TILEC_COMPILER_FRONTEND_LISTS_H
#define TILEC_COMPILER_FRONTEND_LISTS_H

#include "compiler/frontend/Access.h"

namespace tilec::frontend {

/// What all the members of a parameter's list share; null for anything else.
const View *getMembers(const Object &list);

/// The item at `index`, which is within the list.
Object takeItem(Emitter &e, const List &list, mlir::Value index);

/// `list[indices]`.
Object subscriptList(Emitter &e, const Operand &list,
                     llvm::ArrayRef<Index> indices);

/// Of lists, or of tuples. With `counts`, each item starts with its position.
Object zip(Emitter &e, llvm::ArrayRef<Operand> sequences, bool counts = false);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_LISTS_H
