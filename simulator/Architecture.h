#ifndef TILEC_SIMULATOR_ARCHITECTURE_H
#define TILEC_SIMULATOR_ARCHITECTURE_H

#include "simulator/AddressMap.h"
#include "simulator/Clock.h"

#include <string_view>

namespace tilec::sim {

/// What memory, scheduling and reports must know of a vendor's GPUs.
struct Architecture {
  unsigned warpSize;
  /// The lowest shared address.
  uint32_t sharedStart;
  /// By `Role`, what reports call its agent. Nothing for the warp itself.
  std::array<std::string_view, kRoles> agents;
};

inline constexpr Architecture kNvidia{
    kWarpSize,
    kSharedStart,
    {"", "", "a WGMMA", "a cp.async", "a bulk copy", "a bulk copy"}};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_ARCHITECTURE_H
