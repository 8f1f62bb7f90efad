/// The `.tilebin` file, which docs/tilebin.md describes.

#ifndef TILEC_RUNTIME_STORE_ARTIFACT_H
#define TILEC_RUNTIME_STORE_ARTIFACT_H

#include "runtime/plan/Executable.h"

namespace tilec {

/// A kernel that needs no compiler.
struct CompiledKernel {
  Signature signature;
  /// The most specialised come first.
  std::vector<Variant> variants;

  /// The first variant that can run `call`, which is complete; if possible one
  /// that fits `device`, and is for the target that suits it best. Throws an
  /// `ArgumentError` if there is none.
  const Variant &findVariant(const Call &call, const Device *device) const;

  /// What all the variants were compiled for, a caller need not say again. But
  /// it must ask for multicast.
  void makeConstantsDefault();
};

/// Whether the file `name` is meant to be a `.tilebin`, sound or not.
bool isArtifact(std::string_view name, std::string_view bytes);

std::string writeArtifact(const std::vector<CompiledKernel> &kernels);

/// Throws an `Error` that names the file, unless `bytes` hold kernels that are
/// safe to bind and to step through. Their device code is taken on trust.
std::vector<CompiledKernel> readArtifact(std::string_view name,
                                         std::string_view bytes);

/// The index of the kernel `name` among the `names` in `file`. With an empty
/// name, that of the only one.
size_t findKernel(std::string_view file, std::span<const std::string> names,
                  std::string_view name);

} // namespace tilec

#endif // TILEC_RUNTIME_STORE_ARTIFACT_H
