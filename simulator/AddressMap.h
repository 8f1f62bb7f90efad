#ifndef TILEC_SIMULATOR_ADDRESSMAP_H
#define TILEC_SIMULATOR_ADDRESSMAP_H

#include "simulator/ptx/Syntax.h"

#include <cstdint>

/// The simulated machine's addresses. None is a host pointer.
namespace tilec::sim {

/// A shared address holds its CTA's rank in the cluster above these bits.
inline constexpr unsigned kSharedOffsetBits = 24;
/// The first kilobyte belongs to the system, as on the GPU.
inline constexpr uint32_t kSharedStart = 1024;
inline constexpr uint32_t kMaxSharedBytes = 232448;

/// Marks the parameters of a call, which live in the thread's local memory.
inline constexpr uint64_t kCallParameter = 1 << 30;

/// Generic addresses below `kGlobalStart` are windows on the other spaces.
inline constexpr unsigned kWindowBits = 40;
inline constexpr uint64_t kGlobalStart = uint64_t{0x70} << kWindowBits;

/// What turns an address in `space` into a generic one.
constexpr uint64_t getWindow(Space space) {
  if (space == Space::Global)
    return 0;
  if (space == Space::Shared)
    space = Space::SharedCluster;
  return static_cast<uint64_t>(space) << kWindowBits;
}

constexpr Space getSpaceOfGeneric(uint64_t address) {
  for (Space space :
       {Space::SharedCluster, Space::Local, Space::Param, Space::Const})
    if (address >> kWindowBits == getWindow(space) >> kWindowBits)
      return space;
  return Space::Global;
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_ADDRESSMAP_H
