#ifndef TILEC_SIMULATOR_TENSORMAPS_H
#define TILEC_SIMULATOR_TENSORMAPS_H

#include "runtime/kernel/TensorMap.h"

#include <optional>

namespace tilec::sim {

/// Throws an `Error` that names the rule if the GPU would refuse `map`.
EncodedTensorMap encodeTensorMap(const TensorMap &map);

/// Nothing if the bytes did not come from `encodeTensorMap`.
std::optional<TensorMap> decodeTensorMap(const std::byte *bytes);

/// Where TMA and WGMMA keep the byte that would be at `address` without a
/// swizzle: the number of its 128-byte line picks the order of the 16-byte
/// chunks within each `swizzleBytes`.
constexpr uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  uint32_t chunks = swizzleBytes ? swizzleBytes / 16 : 1;
  return address ^ ((address / 128) & (chunks - 1)) * 16;
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_TENSORMAPS_H
