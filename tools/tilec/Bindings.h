/// The text of `NAME=VALUE`.

#ifndef TILEC_TOOLS_TILEC_BINDINGS_H
#define TILEC_TOOLS_TILEC_BINDINGS_H

#include "runtime/kernel/Call.h"

#include "llvm/ADT/StringRef.h"

namespace tilec::cli {

/// Refers to the text that it was read from, as do the types below.
struct Binding {
  llvm::StringRef name, value;
};

/// Throws a `UsageError` for a word that is not `NAME=VALUE`.
std::vector<Binding> splitBindings(std::span<const std::string> words);

/// A number, `True`, `False`, `None` or an element type; else a string, less
/// the quotes that it may have.
ArgumentValue parseValue(llvm::StringRef text);

/// `a.npy:bf16[1:]`, `@x.T` or `f16[8,64].T`, in parts.
struct TensorSource {
  /// A path, or else the name of the argument whose memory is passed again.
  llvm::StringRef origin;
  bool isAlias = false;
  /// What a file is converted to.
  std::optional<ElementType> type;
  /// A dense tensor that is given only by its type and shape.
  std::optional<TensorView> described;
  /// For `applyViews`.
  std::string views;
};

/// Throws an `Error` that leaves naming the argument to the caller.
TensorSource parseTensorSource(llvm::StringRef text);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_BINDINGS_H
