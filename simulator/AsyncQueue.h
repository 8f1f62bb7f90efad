#ifndef TILEC_SIMULATOR_ASYNCQUEUE_H
#define TILEC_SIMULATOR_ASYNCQUEUE_H

#include "simulator/Clock.h"

#include <optional>
#include <vector>

namespace tilec::sim {

/// One warp's asynchronous operations of one kind, in the groups that
/// `commit_group` makes and `wait_group` waits for. Each lane has its own.
class AsyncQueue {
public:
  /// All operations up to `time`, as far as `lanes` are concerned.
  struct Span {
    LaneMask lanes = 0;
    Time time = 0;
  };

  /// Returns the new operation's time.
  Time issue(LaneMask lanes);
  Time getLatest() const { return latest; }
  void commit(LaneMask lanes);

  /// Between these two calls, waits that cover `time` block.
  void start(Time time) { inFlight.push_back(time); }
  void finish(Time time);

  /// What all but each lane's newest `keep` groups hold, or nothing if some of
  /// that is still in flight.
  std::optional<Span> await(LaneMask lanes, unsigned keep) const;

private:
  Time latest = 0;
  std::array<Time, kWarpSize> latestOfLane{};
  LaneMask committedLanes = 0;
  std::vector<Span> groups;
  std::vector<Time> inFlight;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_ASYNCQUEUE_H
