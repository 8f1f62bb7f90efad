#include "simulator/Text.h"
#include "simulator/instructions/MemoryOrder.h"

#include <utility>

/// Named barriers and the cluster's barrier.
namespace tilec::sim {
namespace {

struct NamedBarrier {
  enum Mode : uint8_t { Arrive, Sync, Reduce };
  enum Reduction : uint8_t { Count, All, Any };

  explicit NamedBarrier(Decoder &decoder) {
    decoder.take("cta");
    decoder.take("aligned");
    mode = static_cast<Mode>(decoder.takeOne({"arrive", "sync", "red"}));
    size_t first = 0, end = decoder.getOperandCount();
    if (mode == Reduce) {
      reduction =
          static_cast<Reduction>(decoder.takeOne({"popc", "and", "or"}));
      decoder.takeType();
      result = decoder.getResult(first++);
      vote = decoder.getPredicate(--end);
    }
    id = decoder.getSource(first);
    if (first + 1 < end)
      threads = decoder.getSource(first + 1);
  }

  void arrive(Warp &warp, LaneMask lanes, Barrier &barrier,
              uint32_t number) const {
    uint32_t count = threads ? warp[*threads][getFirstLane(lanes)] : 0;
    if (threads && (!count || count % kWarpSize))
      warp.fail(formatText("a barrier's count must be a positive multiple of "
                           "32, but is {}",
                           count));
    unsigned expected = count / kWarpSize;
    auto orAll = [&](unsigned warps) {
      return warps ? warps : warp.cta.warps.size();
    };
    if (!barrier.arrived) {
      barrier.expected = expected;
      barrier.firstPc = warp.getPc();
    } else if (orAll(barrier.expected) != orAll(expected)) {
      warp.fail(formatText("{} expects {} threads at barrier {}",
                           warp.getName(), orAll(expected) * kWarpSize, number),
                barrier.firstPc,
                formatText("another warp is there, and expects {}",
                           orAll(barrier.expected) * kWarpSize));
    }
    warp.clock.release(kAllLanes, barrier.gathered);
    barrier.votes.threads += std::popcount(lanes);
    barrier.votes.ayes += std::popcount(lanes & warp.read(vote));
    ++barrier.arrived;
    if (mode != Arrive)
      barrier.waiters.push_back(&warp);
    warp.state.isAtBarrier = mode != Arrive;
    warp.cta.update(barrier);
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    if (!warp.converge(lanes))
      return;
    uint32_t number = warp[id][getFirstLane(lanes)];
    if (number >= warp.cta.barriers.size())
      warp.fail(formatText("there are 16 barriers, but {} names barrier {}",
                           warp.getName(), number));
    Barrier &barrier = warp.cta.barriers[number];
    WarpState &state = warp.state;
    if (!state.isAtBarrier)
      arrive(warp, lanes, barrier, number);
    if (mode == Arrive)
      return;
    if (!state.barrierVotes)
      return warp.block([&cta = warp.cta, number] {
        const Barrier &barrier = cta.barriers[number];
        return formatText(
            "at barrier {}, which {} of {} threads have reached", number,
            barrier.arrived * kWarpSize,
            (barrier.expected ? barrier.expected : cta.liveWarps) * kWarpSize);
      });

    Votes votes = *std::exchange(state.barrierVotes, std::nullopt);
    state.isAtBarrier = false;
    if (mode != Reduce)
      return;
    for (unsigned lane : EachLane(lanes))
      warp.getResult(result)[lane] = votes.ayes;
    bool passes = reduction == All ? votes.ayes == votes.threads : votes.ayes;
    warp.writePredicate(result, passes ? kAllLanes : 0, lanes);
  }

  Mode mode;
  Reduction reduction = Count;
  Slot id = 0, result = 0;
  std::optional<Slot> threads;
  Predicate vote;
};

Action decodeClusterArrive(Decoder &decoder) {
  decoder.take("aligned");
  MemoryOrder order = MemoryOrder::takeForBarrier(decoder);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.converge(lanes))
      return;
    Cluster &cluster = warp.cta.cluster;
    if (warp.state.clusterBarrierUse)
      warp.fail(formatText("{} arrives at the cluster's barrier again without "
                           "having waited",
                           warp.getName()));
    warp.state.clusterBarrierUse = cluster.barrier.use;
    order.release(warp, lanes, cluster.barrier.gathered);
    ++cluster.barrier.arrived;
    cluster.updateBarrier();
  };
}

Action decodeClusterWait(Decoder &decoder) {
  decoder.take("aligned");
  decoder.take("acquire");
  return [](Warp &warp, LaneMask lanes) {
    if (!warp.converge(lanes))
      return;
    Cluster &cluster = warp.cta.cluster;
    std::optional<uint64_t> &use = warp.state.clusterBarrierUse;
    if (!use)
      warp.fail(formatText("{} waits at the cluster's barrier without having "
                           "arrived",
                           warp.getName()));
    if (*use == cluster.barrier.use)
      return warp.block([&] {
        return formatText(
            "at the cluster's barrier, which {} of {} warps have reached",
            cluster.barrier.arrived, cluster.liveWarps);
      });
    use.reset();
    warp.clock.acquire(kAllLanes, cluster.barrier.completed);
  };
}

} // namespace

void addBarrierInstructions(InstructionTable &table) {
  table["bar"] = table["barrier"] = [](Decoder &decoder) -> Action {
    return NamedBarrier(decoder);
  };
  table["barrier.cluster.arrive"] = decodeClusterArrive;
  table["barrier.cluster.wait"] = decodeClusterWait;
}

} // namespace tilec::sim
