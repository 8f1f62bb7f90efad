#include "simulator/Cluster.h"

#include "simulator/Launch.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

namespace tilec::sim {
namespace {

constexpr unsigned kWarpgroupWarps = 4;

void checkVisitorsHaveLeft(const Cta &cta, const Warp &last) {
  Accessor exit;
  exit.access.cluster = cta.cluster.id;
  exit.cluster = &cta.cluster;
  for (const Access &visitor : cta.visitors)
    if (visitor.time && !exit.isAfter(visitor, cta.beforeExit.seen))
      last.fail(formatText("CTA {} exits while its shared memory may still be "
                           "in use",
                           cta.getId()),
                visitor.pc,
                formatText("nothing waits for this {}",
                           last.launch.describe(visitor)));
}

/// A wait knows only a parity, so it hangs if two phases complete before it.
/// That it did not this time is luck, unless the second came after the wait.
void checkWaitersCameFirst(const MBarrier &barrier, const Launch &launch) {
  const Times &times = barrier.gathered.seen;
  for (auto [warp, pc, time, copiesTime] : barrier.waiters)
    if (times.get(warp->getAgent(Role::Lanes)) < time &&
        times.get(warp->getAgent(Role::Leaders)) < time &&
        times.get(warp->getAgent(Role::Copies)) <= copiesTime)
      throw Error(launch.describe(
          pc, "error",
          formatText("{} may fall two phases behind and hang: nothing keeps "
                     "phase {} of this mbarrier from completing before this "
                     "wait for the phase before",
                     warp->getName(), barrier.phase)));
}

void checkWarpgroupsAgree(const Cta &cta, const Warp &last) {
  for (const Warp &warp : cta.warps) {
    size_t end = alignUp(warp.index + 1, kWarpgroupWarps);
    Time count = warp.state.wgmmas.getLatest();
    if (count != (end <= cta.warps.size()
                      ? cta.warps[end - 1].state.wgmmas.getLatest()
                      : 0))
      last.fail(formatText("{} executed {} WGMMAs, but not all four warps of "
                           "its warpgroup did",
                           warp.getName(), count));
  }
}

} // namespace

Cta::Cta(Cluster &cluster, unsigned rank)
    : cluster(cluster), rank(rank), shared(cluster.launch.getSharedBytes()),
      shadow(Memory::Shared, shared.getSize()) {
  for (unsigned i = 0; i < cluster.launch.getWarpsPerCta(); ++i)
    warps.emplace_back(*this, i);
}

uint32_t Cta::getId() const {
  return cluster.getIndex() * cluster.launch.shape.clusterSize + rank;
}

void Cta::reset() {
  shadow.clear();
  for (Barrier &barrier : barriers)
    if (barrier.arrived)
      barrier = {};
  mbarriers.clear();
  tensorMemory.reset();
  hasSeenRefusal = false;
  spareRegisters = 0;
  visitors.clear();
  beforeExit.clear();
  liveWarps = warps.size();
  for (Warp &warp : warps)
    warp.reset();
}

void Cta::wake() {
  for (Warp &warp : warps)
    warp.wake();
}

void Cta::update(Barrier &barrier) {
  if (!barrier.arrived ||
      barrier.arrived != (barrier.expected ? barrier.expected : liveWarps))
    return;
  for (Warp *warp : barrier.waiters) {
    warp->clock.acquire(kAllLanes, barrier.gathered);
    warp->state.barrierVotes = barrier.votes;
    warp->wake();
  }
  barrier.arrived = 0;
  barrier.waiters.clear();
  barrier.gathered.clear();
  barrier.votes = {};
}

void Cta::update(MBarrier &barrier) {
  cluster.launch.noteProgress();
  if (barrier.pending || barrier.bytes)
    return;
  checkWaitersCameFirst(barrier, cluster.launch);
  barrier.waiters.clear();
  barrier.gathered.seen.raise(barrier.agent, barrier.time++);
  barrier.completed = barrier.gathered;
  barrier.pending = barrier.expected;
  ++barrier.phase;
  wake();
}

void Cta::endWarp(Warp &warp) {
  cluster.launch.noteProgress();
  warp.clock.release(kAllLanes, beforeExit);
  --liveWarps;
  --cluster.liveWarps;
  for (Barrier &barrier : barriers)
    update(barrier);
  // An arrival must not count again for the exit.
  if (warp.state.clusterBarrierUse == cluster.barrier.use)
    --cluster.barrier.arrived;
  cluster.updateBarrier();
  if (liveWarps)
    return;
  exitPc = warp.getPc();
  checkVisitorsHaveLeft(*this, warp);
  checkWarpgroupsAgree(*this, warp);
  if (tensorMemory && !tensorMemory->allocations.empty())
    warp.fail(
        formatText("CTA {} exits with tensor memory that it has not freed",
                   getId()),
        tensorMemory->allocations.begin()->second.pc, "it is allocated here");
}

Cluster::Cluster(Launch &launch) : launch(launch) {
  for (unsigned rank = 0; rank < launch.shape.clusterSize; ++rank)
    ctas.emplace_back(*this, rank);
}

void Cluster::reset(uint32_t newId) {
  id = newId;
  liveWarps = ctas.size() * launch.getWarpsPerCta();
  barrier = {};
  nextAgent = getAgent(liveWarps, Role::Lanes);
  released.clear();
  for (Cta &cta : ctas)
    cta.reset();
}

const Warp &Cluster::getWarp(unsigned index) const {
  unsigned warps = launch.getWarpsPerCta();
  return ctas[index / warps].warps[index % warps];
}

uint32_t Cluster::getIndex() const { return id - launch.firstCluster; }

void Cluster::updateBarrier() {
  if (!barrier.arrived || barrier.arrived != liveWarps)
    return;
  ++barrier.use;
  barrier.arrived = 0;
  barrier.completed = barrier.gathered;
  for (Cta &cta : ctas)
    cta.wake();
}

} // namespace tilec::sim
