#ifndef TILEC_SIMULATOR_INSTRUCTIONS_MEMORYORDER_H
#define TILEC_SIMULATOR_INSTRUCTIONS_MEMORYORDER_H

#include "simulator/MemoryPort.h"
#include "simulator/instructions/Decoder.h"

namespace tilec::sim {

/// The order and scope of an access, a barrier or a fence.
struct MemoryOrder {
  MemoryOrder() = default;
  /// Takes the modifiers. The default for one without any is `relaxed.gpu`.
  explicit MemoryOrder(Decoder &decoder);

  /// The same for a barrier, which by default both acquires and releases.
  static MemoryOrder takeForBarrier(Decoder &decoder);

  /// Adds to `target` what this operation releases: all that `lanes` know, or
  /// if it is relaxed, what they knew at their last fence.
  void release(Warp &warp, LaneMask lanes, Clock &target) const;
  /// The converse: if it is relaxed, the next fence acquires `source`.
  void acquire(Warp &warp, LaneMask lanes, const Clock &source) const;

  /// Synchronises through memory that `lanes` have just read or written.
  void acquireFrom(Warp &warp, LaneMask lanes, const Location &location) const;
  void releaseTo(Warp &warp, LaneMask lanes,
                 std::span<const Location> locations) const;

  /// An order was written, or `volatile`.
  bool isStrong = false;
  bool acquires = false;
  bool releases = false;
  /// The scope reaches beyond the cluster.
  bool spansGpu = true;
  /// The scope reaches other GPUs.
  bool spansSystem = false;
};

/// `fence` and `membar`.
Action decodeFence(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_MEMORYORDER_H
