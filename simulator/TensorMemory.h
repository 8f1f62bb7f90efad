/// Blackwell's tensor memory, and what orders the accesses to it.
///
/// Every `tcgen05` access is asynchronous, and ordinary synchronisation does
/// not order it. So each warp has a second set of times, for those instructions
/// alone, and its ordinary clock only carries them from warp to warp:
///
///   loads, stores --wait::ld, wait::st--> this warp's times
///                 --fence::before_thread_sync--> its clock
///   MMAs, copies  --commit--> an mbarrier
///   a clock       --fence::after_thread_sync--> this warp's times

#ifndef TILEC_SIMULATOR_TENSORMEMORY_H
#define TILEC_SIMULATOR_TENSORMEMORY_H

#include "simulator/Shadow.h"

#include <map>

namespace tilec::sim {

struct TensorMemory {
  static constexpr uint32_t kLanes = 128, kColumns = 512;

  std::vector<uint32_t> cells =
      std::vector<uint32_t>(size_t{kLanes} * kColumns);
  Shadow shadow{Memory::Tensor, sizeof(uint32_t) * kLanes * kColumns};

  struct Allocation {
    uint32_t columns, pc;
  };
  /// By first column.
  std::map<uint32_t, Allocation> allocations;
  /// No allocation may be larger than one before it.
  uint32_t largestAllowed = kColumns;
  /// How many `alloc`s and `dealloc`s for a pair have been begun.
  unsigned pairedSteps = 0;
};

/// One warp's asynchronous `tcgen05` work.
struct TensorQueues {
  /// Each has an agent. An MMA's reads are apart from its writes, since only
  /// the latter are in order with the next MMA.
  enum Kind : uint8_t { Loads, Stores, Copies, MmaReads, MmaWrites, Count };

  Agent getAgent(Kind kind) const { return firstAgent + kind; }

  /// 0 until the warp first needs them.
  Agent firstAgent = 0;
  std::array<Time, Count> issued{};
  /// What a `tcgen05` instruction that it issued now would come after.
  Times known;
  /// The lane whose MMAs and copies those are, as a commit covers only its own.
  unsigned issuer = 0;
  /// It has begun a step of its pair, and waits for the other CTA.
  bool awaitsPartner = false;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_TENSORMEMORY_H
