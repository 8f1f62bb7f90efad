#ifndef TILEC_COMPILER_FRONTEND_BINDINGS_H
#define TILEC_COMPILER_FRONTEND_BINDINGS_H

#include "compiler/frontend/Evaluator.h"

namespace tilec::frontend {

/// The frame of a kernel, while it is filled.
class Bindings {
public:
  Bindings(Emitter &e, const Closure &kernel)
      : e(e), kernel(kernel), frame{kernel.parent, &kernel.definition->locals} {
  }

  bool has(llvm::StringRef name) const {
    return frame.variables.contains(name);
  }
  Operand get(llvm::StringRef name) const {
    auto found = frame.variables.find(name);
    return found == frame.variables.end()
               ? Operand(Object(), e.site)
               : Operand(found->second.object, found->second.assignedAt);
  }
  void set(const Parameter &parameter, Object object, SourceRange source = {}) {
    frame.variables[parameter.name] = {std::move(object),
                                       source ? source : getPlace(parameter)};
  }
  /// For a type or extent that only absent tensors would have given. Reading it
  /// is an error at `caller`.
  void setAbsent(const Parameter &parameter, SourceRange caller);
  /// For an extent that each member of a list has for itself.
  void setPerMember(const Parameter &extent);
  /// `members` has the list's argument as its memory.
  void setList(const Parameter &parameter, View members);
  std::unique_ptr<Frame> makeFrame() const {
    return std::make_unique<Frame>(frame);
  }

  SourceRange getPlace(const Parameter &parameter) const;
  llvm::FailureOr<ElementType> getElementType(const Parameter &parameter) const;
  llvm::FailureOr<View::Dim> getDim(const ExtentExpr &extent) const;
  /// Those of a list are as a `List` holds them.
  llvm::FailureOr<std::vector<View::Dim>>
  getDims(const Parameter &tensor) const;

private:
  Operand evaluate(const ExtentExpr &extent) const;

  Emitter &e;
  const Closure &kernel;
  Frame frame;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_BINDINGS_H
