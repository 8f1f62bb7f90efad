/// The type that a value has where paths of control meet.
///
/// A name may hold different types on different paths, so long as nothing reads
/// it after they meet. No analysis looks ahead to see: a name whose types clash
/// becomes `Unreadable`, and carries the error that a read would deserve.

#ifndef TILEC_COMPILER_FRONTEND_JOIN_H
#define TILEC_COMPILER_FRONTEND_JOIN_H

#include "compiler/frontend/Emitter.h"

namespace tilec::frontend {

struct Variable {
  Object object = Unreadable{};
  /// The statement that last set it, and if that was a `+=` what it added.
  SourceRange assignedAt = {}, addend = {};
};

/// Paths that run through the regions of `op`, and meet at its end or its
/// start.
struct Join {
  Emitter &e;
  mlir::Operation *op;
  /// The last serial that was taken before `op`.
  unsigned serial;
  /// The statement or expression.
  SourceRange range;
  bool isLoop;

  bool isInside(mlir::Value value) const;
  /// Whether `object` means anything outside `op`, once its values are passed.
  bool canLeave(const Object &object) const;

  /// An object of the type that all of `objects` can take; empty if none can be
  /// found. Constants that differ take their default type if `mayDefault`, and
  /// otherwise the first stands for them.
  std::optional<Object> unify(llvm::ArrayRef<const Object *> objects,
                              bool mayDefault = true) const;
  /// Gives `object` the type of `pattern`, which `unify` found for it.
  Object conform(const Object &object, const Object &pattern) const;
  /// Why `variables`, which have `name` or are the value of `range`, do not
  /// unify.
  Unreadable explain(llvm::StringRef name,
                     llvm::ArrayRef<const Variable *> variables) const;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_JOIN_H
