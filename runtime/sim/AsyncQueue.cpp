#include "runtime/sim/AsyncQueue.h"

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
  for (unsigned lane : EachLane(lanes))
    group.time = std::max(group.time, latestOfLane[lane]);
  groups.push_back(group);
}

void AsyncQueue::finish(Time time) {
  inFlight.erase(std::ranges::find(inFlight, time));
}

std::optional<AsyncQueue::Span> AsyncQueue::retire(LaneMask lanes,
                                                   unsigned keep) {
  Span retired;
  std::vector<Span> remaining = groups;
  std::array<unsigned, kWarpSize> newer{};
  for (size_t i = remaining.size(); i-- > 0;) {
    Span &group = remaining[i];
    for (unsigned lane : EachLane(group.lanes & lanes)) {
      if (newer[lane]++ < keep)
        continue;
      group.lanes &= ~getLaneBit(lane);
      retired.lanes |= getLaneBit(lane);
      retired.time = std::max(retired.time, group.time);
    }
  }
  if (std::ranges::any_of(inFlight,
                          [&](Time time) { return time <= retired.time; }))
    return std::nullopt;
  std::erase_if(remaining, [](const Span &group) { return !group.lanes; });
  groups = std::move(remaining);
  return retired;
}

} // namespace tilec::sim
