#ifndef TILEC_SIMULATOR_POLL_H
#define TILEC_SIMULATOR_POLL_H

#include "simulator/MemoryPort.h"
#include "simulator/Node.h"
#include "simulator/Text.h"

#include <algorithm>

namespace tilec::sim {

/// Parks a warp that reads again what it has just read, until that changes.
class Poll {
public:
  explicit Poll(Warp &warp) : warp(warp), hash(warp.getPc()) {}

  void add(const Location &location, uint64_t value) {
    last = location;
    hash = (hash * 0x9e3779b97f4a7c15U + location.address) * 31 + value;
  }

  void finish() {
    auto &polls = warp.state.polls;
    if (std::ranges::find(polls, hash) == polls.end()) {
      std::ranges::rotate(polls, polls.begin() + 1);
      polls.back() = hash;
      return;
    }
    warp.launch.node.watch(last.data, warp);
    warp.park([location = last] {
      return formatText("for {} to change", describe(location));
    });
  }

private:
  Warp &warp;
  uint64_t hash;
  Location last;
};

/// A loop that writes global memory is getting somewhere.
inline void noteWrite(Warp &warp, const Location &location) {
  if (location.space != Space::Global)
    return;
  warp.launch.noteProgress();
  warp.state.polls = {};
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_POLL_H
