#ifndef TILEC_SIMULATOR_AMD_WAITS_H
#define TILEC_SIMULATOR_AMD_WAITS_H

#include "simulator/Warp.h"
#include "simulator/amd/Footprint.h"

#include <deque>

namespace tilec::sim::amd {

/// The agents of a wave besides `Role::Lanes`, which reaches global memory.
/// Their times count the accesses of `Queue::Lds` and `Queue::Vector`.
inline constexpr Role kLdsRole = Role::BulkReads, kCopyRole = Role::Copies;

/// A wave's `vmcnt` and `lgkmcnt`.
///
/// An access moves its data when it is issued, and gets the next number of its
/// queue. After loads 1 to 5, `vmcnt(2)` covers 1 to 3: their registers may be
/// used, and the wave's clock learns of them, so that a barrier passes them on.
/// Whether 4 has completed in this run changes nothing but the order of waves.
class Waits {
public:
  explicit Waits(Warp &warp) : warp(warp) {}

  void reset();
  /// Reports a register of the current instruction that a load is still to
  /// write. Then adds the instruction to its queue, if it has one.
  void admit(const Footprint &footprint);
  Time getIssued(Queue queue) const { return get(queue).issued; }
  /// Calls `effect` when a wait covers all of `Queue::Vector` so far.
  void whenCovered(std::function<void()> effect);
  /// `s_waitcnt`. Blocks the wave if the accesses have not completed.
  void await(std::optional<Time> vmcnt, std::optional<Time> lgkmcnt);

private:
  struct Counter {
    Time issued = 0, completed = 0, covered = 0;
  };
  /// The last load to a register.
  struct Load {
    Queue queue = Queue::Vector;
    Time time = 0;
    uint32_t pc = 0;
  };

  Counter &get(Queue queue) { return counters[static_cast<size_t>(queue)]; }
  const Counter &get(Queue queue) const {
    return counters[static_cast<size_t>(queue)];
  }
  void check(Registers registers, std::string_view use,
             std::optional<Queue> follows) const;
  void issue(Queue queue, const std::vector<Registers> &results);

  Warp &warp;
  std::array<Counter, 3> counters;
  std::array<Load, kRegisters> loads;
  std::deque<std::pair<Time, std::function<void()>>> effects;
  bool isBlocked = false;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_WAITS_H
