#include "simulator/AsyncQueue.h"

#include <algorithm>

namespace tilec::sim {

Time AsyncQueue::issue(LaneMask lanes) {
  ++latest;
  for (unsigned lane : EachLane(lanes))
    latestOfLane[lane] = latest;
  return latest;
}

void AsyncQueue::commit(LaneMask lanes) {
  Span group{lanes, 0};
  for (unsigned lane : EachLane(lanes)) {
    group.time = std::max(group.time, latestOfLane[lane]);
    // The empty group of a lane that has issued nothing vouches for no other's.
    if (latestOfLane[lane] == 0)
      group.lanes &= ~getLaneBit(lane);
  }
  groups.push_back(group);
  committedLanes |= group.lanes;
  // A group stands for the older ones of its lanes, and no wait keeps many.
  constexpr ptrdiff_t kKeptGroups = 4096;
  if (groups.size() == 2 * kKeptGroups)
    groups.erase(groups.begin(), groups.begin() + kKeptGroups);
}

void AsyncQueue::finish(Time time) {
  inFlight.erase(std::ranges::find(inFlight, time));
}

std::optional<AsyncQueue::Span> AsyncQueue::await(LaneMask lanes,
                                                  unsigned keep) const {
  Span done;
  std::array<unsigned, kWarpSize> newer{};
  lanes &= committedLanes;
  for (size_t i = groups.size(); i-- > 0 && done.lanes != lanes;) {
    for (unsigned lane : EachLane(groups[i].lanes & lanes & ~done.lanes)) {
      if (newer[lane]++ < keep)
        continue;
      done.lanes |= getLaneBit(lane);
      done.time = std::max(done.time, groups[i].time);
    }
  }
  if (std::ranges::any_of(inFlight,
                          [&](Time time) { return time <= done.time; }))
    return std::nullopt;
  return done;
}

} // namespace tilec::sim
