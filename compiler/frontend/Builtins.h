/// The functions that the language provides.

#ifndef TILEC_COMPILER_FRONTEND_BUILTINS_H
#define TILEC_COMPILER_FRONTEND_BUILTINS_H

#include "compiler/frontend/Access.h"

namespace tilec::frontend {

struct Argument : Operand {
  /// Null for a positional argument.
  SourceRange keyword = {};
};

/// A call of a built-in function, with its arguments matched to its parameters.
/// None of them is unknown.
struct Call {
  Emitter &e;
  llvm::StringRef name;
  /// In the order of the parameters, then any that `*values` takes. One that is
  /// left out is `None`.
  std::vector<Operand> arguments;
  /// What the first argument indexes, if that parameter is called `place`.
  std::optional<Place> place;
  /// Inlines a function that was passed.
  llvm::function_ref<Object(const Operand &function, llvm::ArrayRef<Argument>)>
      invoke;

  const Operand &operator[](size_t position) const {
    return arguments[position];
  }
  /// Null if the argument is `None`.
  const Operand *find(size_t position) const {
    return arguments[position].is<None>() ? nullptr : &arguments[position];
  }
  /// An optional argument that is a constant `bool`, and false by default.
  mlir::FailureOr<bool> getFlag(size_t position, llvm::StringRef role) const {
    return find(position) ? expectBool(e, arguments[position], role) : false;
  }
};

struct Builtin {
  llvm::StringRef name;
  /// As Python writes them: "x, *, axis=None".
  llvm::StringRef parameters;
  /// Its entry in editors and in Python's stubs, in Markdown.
  llvm::StringRef summary;
  Object (*run)(Call &);

  bool takesPlace() const { return parameters.starts_with("place"); }
};

/// A built-in function, type or constant; empty if `name` is none.
std::optional<Object> findBuiltin(llvm::StringRef name);
std::vector<llvm::StringRef> getBuiltinNames();

llvm::ArrayRef<Builtin> getElementwiseBuiltins();
llvm::ArrayRef<Builtin> getMemoryBuiltins();
llvm::ArrayRef<Builtin> getOverlapBuiltins();
llvm::ArrayRef<Builtin> getPtxBuiltins();
llvm::ArrayRef<Builtin> getReductionBuiltins();
llvm::ArrayRef<Builtin> getScalarBuiltins();
llvm::ArrayRef<Builtin> getScanBuiltins();
llvm::ArrayRef<Builtin> getShapeBuiltins();

/// What a function of any kind takes.
struct ParameterList {
  struct Entry {
    llvm::StringRef name;
    bool isRequired;
  };
  std::vector<Entry> entries = {};
  /// How many of them may be given by position.
  size_t positionalCount = 0;
  /// Whether it takes any count of positional arguments beyond those.
  bool isVariadic = false;

  static ParameterList parse(llvm::StringRef parameters);
  /// An argument or null for each entry, and then the extra positional ones.
  mlir::FailureOr<std::vector<const Argument *>>
  match(Emitter &e, llvm::StringRef function,
        llvm::ArrayRef<Argument> arguments) const;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_BUILTINS_H
