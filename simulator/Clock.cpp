#include "simulator/Clock.h"

#include <algorithm>
#include <functional>

namespace tilec::sim {
namespace {

void joinTimes(std::vector<Time> &times, const std::vector<Time> &other) {
  if (times.size() < other.size())
    times.resize(other.size());
  std::transform(other.begin(), other.end(), times.begin(), times.begin(),
                 [](Time a, Time b) { return std::max(a, b); });
}

bool covers(const std::vector<Time> &times, const std::vector<Time> &other) {
  return times.size() >= other.size() &&
         std::equal(other.begin(), other.end(), times.begin(),
                    std::less_equal());
}

} // namespace

/// Holds cluster 0. Cluster k is cluster (k - 1) / 4 of child (k - 1) % 4.
struct Times::Node {
  using Pointer = std::shared_ptr<const Node>;
  static constexpr uint32_t kChildren = 4;

  std::vector<Time> times;
  std::array<Pointer, kChildren> children;

  static const Node *find(const Node *node, uint32_t cluster) {
    for (; node && cluster; cluster = (cluster - 1) / kChildren)
      node = node->children[(cluster - 1) % kChildren].get();
    return node;
  }

  static Pointer make(uint32_t cluster, std::vector<Time> times) {
    auto node = std::make_shared<Node>();
    if (cluster)
      node->children[(cluster - 1) % kChildren] =
          make((cluster - 1) / kChildren, std::move(times));
    else
      node->times = std::move(times);
    return node;
  }

  static Pointer join(const Pointer &a, const Pointer &b) {
    if (!a || !b || a == b)
      return a ? a : b;
    std::array<Pointer, kChildren> children;
    for (uint32_t i = 0; i < kChildren; ++i)
      children[i] = join(a->children[i], b->children[i]);
    if (children == b->children && covers(b->times, a->times))
      return b;
    if (children == a->children && covers(a->times, b->times))
      return a;
    auto node = std::make_shared<Node>(Node{a->times, std::move(children)});
    joinTimes(node->times, b->times);
    return node;
  }
};

Time Times::getForeign(uint32_t cluster, Agent agent) const {
  const Node *node = Node::find(foreign.get(), cluster);
  return node && agent < node->times.size() ? node->times[agent] : 0;
}

void Times::raise(Agent agent, Time time) {
  if (time <= get(agent))
    return;
  if (agent >= own.size())
    own.resize(agent + 1);
  own[agent] = time;
}

void Times::join(const Times &other) {
  joinTimes(own, other.own);
  joinForeign(other);
}

void Times::joinForeign(const Times &other) {
  if (other.foreign && other.foreign != foreign)
    foreign = Node::join(foreign, other.foreign);
}

void Times::clear() {
  own.clear();
  foreign.reset();
}

void Times::leave(uint32_t cluster) {
  if (!own.empty())
    foreign = Node::join(foreign, Node::make(cluster, std::move(own)));
  own.clear();
}

void Times::enter(uint32_t cluster) {
  if (const Node *node = Node::find(foreign.get(), cluster))
    joinTimes(own, node->times);
}

void Clock::join(const Clock &other) {
  seen.join(other.seen);
  for (size_t i = 0; i < fenced.size(); ++i)
    fenced[i].join(other.fenced[i]);
}

void Clock::clear() {
  seen.clear();
  for (Times &times : fenced)
    times.clear();
}

void Clock::leave(uint32_t cluster) {
  seen.leave(cluster);
  for (Times &times : fenced)
    times.leave(cluster);
}

void Clock::enter(uint32_t cluster) {
  seen.enter(cluster);
  for (Times &times : fenced)
    times.enter(cluster);
}

void WarpClock::reset(unsigned warpInCluster) {
  warp = warpInCluster;
  now = 1;
  common.clear();
  aheadLanes = leaders = 0;
  fencedAt = {};
}

template <typename Update>
void WarpClock::learn(LaneMask lanes, Update update) {
  if (lanes == kAllLanes) {
    update(common);
  } else {
    if (!aheadLanes)
      ahead = common;
    aheadLanes |= lanes;
  }
  if (aheadLanes)
    update(ahead);
}

void WarpClock::addWholeWarp(Clock &target) const {
  Agent agent = getAgent(warp, Role::Lanes);
  target.seen.raise(agent, now);
  for (size_t i = 0; i < fencedAt.size(); ++i)
    target.fenced[i].raise(agent, fencedAt[i]);
}

void WarpClock::release(LaneMask lanes, Clock &target) {
  target.join(lanes & aheadLanes ? ahead : common);
  if (lanes == kAllLanes) {
    addWholeWarp(target);
  } else {
    leaders |= lanes;
    Agent agent = getAgent(warp, Role::Leaders);
    target.seen.raise(agent, now);
    for (size_t i = 0; i < fencedAt.size(); ++i)
      target.fenced[i].raise(agent, fencedAt[i]);
  }
  ++now;
}

void WarpClock::acquire(LaneMask lanes, const Clock &source) {
  learn(lanes, [&](Clock &clock) { clock.join(source); });
}

void WarpClock::acquire(LaneMask lanes, Agent agent, Time time) {
  learn(lanes, [&](Clock &clock) { clock.seen.raise(agent, time); });
}

void WarpClock::synchronize(LaneMask lanes) {
  if (lanes != kAllLanes) {
    Clock shared;
    release(lanes, shared);
    return acquire(lanes, shared);
  }
  if (aheadLanes)
    std::swap(common, ahead);
  aheadLanes = 0;
  addWholeWarp(common);
  ++now;
}

void WarpClock::fenceProxy(LaneMask lanes, Memory memory) {
  auto index = static_cast<size_t>(memory);
  learn(lanes, [&](Clock &clock) { clock.fenced[index].join(clock.seen); });
  if (lanes == kAllLanes) {
    fencedAt[index] = now;
  } else {
    leaders |= lanes;
    ahead.fenced[index].raise(getAgent(warp, Role::Leaders), now);
  }
  ++now;
}

} // namespace tilec::sim
