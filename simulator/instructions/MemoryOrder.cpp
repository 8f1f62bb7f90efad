#include "simulator/instructions/MemoryOrder.h"

#include "simulator/Node.h"

namespace tilec::sim {
namespace {

/// Lets copies complete on the mbarriers whose `init` comes before this fence.
void fenceMBarriers(Warp &warp, LaneMask lanes) {
  MemoryPort port(warp, false);
  port.setLanes(getLaneBit(getFirstLane(lanes)));
  for (auto &[offset, barrier] : warp.cta.mbarriers)
    barrier.isFenced =
        barrier.isFenced ||
        (barrier.init.agent == port.accessor.issuer &&
         contains(lanes, barrier.init.lanes)) ||
        port.accessor.isAfter(barrier.init, port.accessor.clock->seen);
}

Action decodeProxyFence(Decoder &decoder) {
  if (decoder.take("alias"))
    return [](Warp &warp, LaneMask lanes) {
      warp.clock.fenceProxy(warp.widen(lanes), Memory::Aliased);
    };
  decoder.require(decoder.take("async"));
  Space space = decoder.takeSpace();
  return [=](Warp &warp, LaneMask lanes) {
    if (space != Space::Global) {
      warp.clock.fenceProxy(warp.widen(lanes), Memory::Shared);
      fenceMBarriers(warp, lanes);
    }
    if (space == Space::Global || space == Space::Generic)
      warp.clock.fenceProxy(warp.widen(lanes), Memory::Global);
  };
}

} // namespace

MemoryOrder::MemoryOrder(Decoder &decoder) {
  decoder.take("weak");
  if (std::optional<size_t> order = decoder.takeAny(
          {"relaxed", "acquire", "release", "acq_rel", "volatile"})) {
    isStrong = true;
    acquires = *order & 1;
    releases = *order & 2;
  }
  spansGpu = !decoder.takeAny({"cta", "cluster"});
  spansSystem = decoder.takeAny({"gpu", "sys"}) == 1U;
}

MemoryOrder MemoryOrder::takeForBarrier(Decoder &decoder) {
  MemoryOrder order(decoder);
  if (!order.isStrong)
    order.acquires = order.releases = true;
  return order;
}

void MemoryOrder::release(Warp &warp, LaneMask lanes, Clock &target) const {
  if (releases)
    warp.clock.release(warp.widen(lanes), target);
  else
    target.join(warp.state.atFence);
}

void MemoryOrder::acquire(Warp &warp, LaneMask lanes,
                          const Clock &source) const {
  if (acquires)
    warp.clock.acquire(warp.widen(lanes), source);
  else
    warp.state.observed.join(source);
}

void MemoryOrder::acquireFrom(Warp &warp, LaneMask lanes,
                              const Location &location) const {
  Cluster &cluster = warp.cta.cluster;
  if (auto found = cluster.released.find(location.data);
      found != cluster.released.end())
    acquire(warp, lanes, found->second);
  for (auto [isInScope, released] :
       {std::pair(spansGpu, &warp.launch.gpu.released),
        std::pair(spansSystem, &warp.launch.node.released)}) {
    if (auto found = released->find(location.data);
        found != released->end() && isInScope) {
      Clock source = found->second;
      source.enter(cluster.id);
      acquire(warp, lanes, source);
    }
  }
}

void MemoryOrder::releaseTo(Warp &warp, LaneMask lanes,
                            std::span<const Location> locations) const {
  if (!releases && !warp.state.hasFenced)
    return;
  Cluster &cluster = warp.cta.cluster;
  Clock clock;
  release(warp, lanes, clock);
  for (const Location &location : locations)
    cluster.released[location.data].join(clock);
  if (!spansGpu || !(releases || warp.state.hasFencedGpu))
    return;
  clock.leave(cluster.id);
  for (const Location &location : locations) {
    if (location.space != Space::Global)
      continue;
    warp.launch.gpu.released[location.data].join(clock);
    if (spansSystem && (releases || warp.state.hasFencedSystem))
      warp.launch.node.released[location.data].join(clock);
  }
}

Action decodeFence(Decoder &decoder) {
  if (decoder.take("proxy"))
    return decodeProxyFence(decoder);
  bool isForMBarriers = decoder.take("mbarrier_init");
  decoder.takeAny({"sc", "gl"});
  MemoryOrder order = MemoryOrder::takeForBarrier(decoder);
  return [=](Warp &warp, LaneMask lanes) {
    WarpState &state = warp.state;
    if (order.acquires)
      order.acquire(warp, lanes, state.observed);
    if (!order.releases)
      return;
    order.release(warp, lanes, state.atFence);
    if (isForMBarriers)
      return fenceMBarriers(warp, lanes);
    state.hasFenced = true;
    state.hasFencedGpu |= order.spansGpu;
    state.hasFencedSystem |= order.spansSystem;
  };
}

} // namespace tilec::sim
