/// NumPy's `.npy` format, versions 1 to 3.

#ifndef TILEC_TOOLS_TILEC_NPY_H
#define TILEC_TOOLS_TILEC_NPY_H

#include "runtime/kernel/TensorView.h"

namespace tilec::cli {

struct NpyArray {
  /// Dense in one order or the other, at address 0.
  TensorView view;
  /// Little-endian, and with each `bool` 0 or 1.
  std::string data;
};

/// Throws an `Error` that says what is wrong, and leaves naming the file to the
/// caller. Allocates no more than the size of `bytes`. A file of raw
/// bytes does not say what they are, so they must be of the type `wanted`.
NpyArray parseNpy(std::string_view bytes,
                  std::optional<ElementType> wanted = std::nullopt);

/// The type in which elements of `type` are saved: NumPy lacks `bf16` and 8-bit
/// floats.
ElementType getSavedType(ElementType type);

/// What goes before the elements, in row-major order, of a tensor that is
/// saved.
std::string formatNpyHeader(const TensorView &view);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_NPY_H
