/// How the kernels that are derived from another are called.
///
///   f(x: Tensor, y: Out)
///   f.vjp(x: Tensor, dy: Tensor | None, dx: Out | None, deterministic: const)
///   f.jvp(x: Tensor, y: Out | None, dx: Tensor | None, dy: Out | None)
///   f.vmap(x: Tensor[x_batch, ...], y: Out[batch, ...])
///   f.inplace(x: Tensor, y: InOut)

#ifndef TILEC_COMPILER_AUTODIFF_SIGNATURES_H
#define TILEC_COMPILER_AUTODIFF_SIGNATURES_H

#include "runtime/kernel/Specialization.h"

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace tilec::autodiff {

enum class Derivation : uint8_t { Vjp, Jvp, Vmap, InPlace };

inline bool differentiates(Derivation derivation) {
  return derivation <= Derivation::Jvp;
}

/// From such as `f.vjp.vmap`, that kernel's original and how it is derived.
std::optional<std::pair<llvm::StringRef, Derivation>>
splitDerivation(llvm::StringRef name);

/// What stands before a tensor's name in that of its derivative: `d`, or if
/// that would give a name twice `d2`, and so on.
std::string findPrefix(const Signature &original);

/// The name that the parameter `name` has in a batched kernel, or would have.
std::string findUnusedName(const Signature &original, std::string name);

/// Ends the name of the gradient by what an `InOut` held before the call.
inline constexpr std::string_view kBefore = "_before";
inline constexpr std::string_view kDeterministic = "deterministic";

/// A gradient that `takesOutputs` may be given those of the original, last.
/// Throws an `Error` for a kernel with lists or `Peers`.
Signature deriveSignature(const Signature &original, Derivation derivation,
                          bool takesOutputs);

/// The variant of `original` from which a variant of its derived kernel is
/// made.
Specialization getOriginalVariant(const Signature &original,
                                  Derivation derivation,
                                  const Specialization &derived);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_SIGNATURES_H
