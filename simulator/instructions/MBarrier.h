#ifndef TILEC_SIMULATOR_INSTRUCTIONS_MBARRIER_H
#define TILEC_SIMULATOR_INSTRUCTIONS_MBARRIER_H

#include "simulator/MemoryPort.h"

namespace tilec::sim {

/// An initialised mbarrier, as one agent reaches it.
class MBarrierUse {
public:
  /// Checks that `mbarrier.init` is ordered before this. `port` must read.
  MBarrierUse(MemoryPort &port, const Location &location);
  MBarrierUse(MemoryPort &port, Space space, uint64_t address);
  /// For the end of an operation that was checked when it was issued.
  MBarrierUse(MemoryPort &port, const Location &location, MBarrier &barrier)
      : port(port), location(location), barrier(barrier) {}

  void addBytes(int64_t bytes);
  void arrive(int64_t count);

  MemoryPort &port;
  const Location location;
  MBarrier &barrier;
};

/// The mbarrier at `location`, which must have been initialised.
MBarrier &findMBarrier(const MemoryPort &port, const Location &location);

/// Checks that asynchronous work which `port` issues now may complete on the
/// mbarrier at `offset` in the CTA `rank`.
Location prepareToComplete(MemoryPort &port, unsigned rank, size_t offset);

/// Returns the low 16 bits of a multicast's `mask`, which must name CTAs.
uint32_t checkReceivers(const Warp &warp, uint64_t mask);

inline constexpr size_t kMBarrierBytes = 8;

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_MBARRIER_H
