#include "simulator/Node.h"

#include "runtime/support/Interrupt.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>
#include <limits>

namespace tilec::sim {

/// A loop that polls this often while nothing changes is taken to be endless.
static constexpr unsigned kMaxIdleRounds = 100;
/// The most turns that a GPU takes before another may run.
static constexpr unsigned kLongestRun = 256;
static constexpr Agent kLaunchCount = 0;

Node::Node(GlobalMemory &memory, unsigned ranks, uint64_t seed)
    : memory(memory), random(seed), gpus(ranks), nextCluster(ranks) {
  for (unsigned rank = 0; rank < ranks; ++rank)
    gpus[rank].rank = rank;
}

const Launch &Node::enqueue(unsigned rank, LaunchInputs inputs) {
  if (inputs.clusters > std::numeric_limits<uint32_t>::max() - nextCluster)
    throw Error("error: the simulator cannot run over 2^32 clusters at once");
  Gpu &gpu = gpus[rank];
  launches.push_back(&gpu.launches.emplace_back(
      std::move(inputs), *this, gpu, gpu.launches.size(), nextCluster));
  nextCluster += launches.back()->clusters;
  return *launches.back();
}

void Node::run() {
  auto isDone = [](const Gpu &gpu) {
    return gpu.finished == gpu.launches.size();
  };
  while (!std::ranges::all_of(gpus, isDone)) {
    checkInterrupt();
    bool isAnyBusy = false, isAnyPolling = false;
    for (size_t i = 0, first = draw(random, gpus.size()); i < gpus.size();
         ++i) {
      Gpu &gpu = gpus[(first + i) % gpus.size()];
      if (isDone(gpu))
        continue;
      Launch::State state =
          gpu.launches[gpu.finished].run(1 + draw(random, kLongestRun));
      if (state == Launch::State::Finished)
        finishLaunch(gpu);
      isAnyBusy |= state <= Launch::State::Busy;
      isAnyPolling |= state == Launch::State::Polling;
    }
    if (isAnyBusy)
      continue;
    if (!isAnyPolling || ++idleRounds > kMaxIdleRounds)
      throw Error(describeDeadlock());
    for (Gpu &gpu : gpus)
      if (!isDone(gpu))
        gpu.launches[gpu.finished].wakeParkedWarps();
  }
}

void Node::finishLaunch(Gpu &gpu) {
  Times &seen = gpu.inherited.seen;
  seen.join(gpu.launches[gpu.finished].acquired);
  seen.raise(kLaunchCount, static_cast<Time>(++gpu.finished));
  seen.leave(gpu.rank);
  gpu.inherited.fenced.fill(seen);
  idleRounds = 0;
}

const Launch &Node::findLaunch(const Access &access) const {
  return **std::prev(std::ranges::upper_bound(launches, access.cluster, {},
                                              &Launch::firstCluster));
}

bool Node::hasEnded(const Access &access, const Times &times) const {
  const Launch &launch = findLaunch(access);
  return times.getForeign(launch.gpu.rank, kLaunchCount) >
         static_cast<Time>(launch.position);
}

void Node::watch(const std::byte *place, Warp &warp) {
  std::vector<Warp *> &warps = watchers[place];
  if (std::ranges::find(warps, &warp) == warps.end())
    warps.push_back(&warp);
}

void Node::notify(const std::byte *place) {
  if (watchers.empty())
    return;
  if (auto entry = watchers.extract(place))
    for (Warp *warp : entry.mapped())
      warp->wake();
}

void Node::countLinkBytes(Gpu &gpu, uint64_t address, size_t size,
                          bool isWrite) {
  const Allocation &allocation = *memory.find(address, size);
  if (!allocation.rankBytes)
    return;
  uint64_t offset = address - allocation.address - allocation.guardBytes;
  Gpu &owner = gpus[std::min(offset / allocation.rankBytes, gpus.size() - 1)];
  if (&owner == &gpu)
    return;
  (isWrite ? gpu : owner).link.sent += size;
  (isWrite ? owner : gpu).link.received += size;
}

void Node::countMulticastBytes(Gpu &gpu, size_t size, bool isWrite) {
  (isWrite ? gpu.link.sent : gpu.link.received) += size;
  for (Gpu &owner : gpus)
    (isWrite ? owner.link.received : owner.link.sent) += size;
}

std::string Node::describeDeadlock() const {
  std::string report = "error: deadlock: no warp can go on";
  for (const Gpu &gpu : gpus)
    if (gpu.finished < gpu.launches.size())
      report += gpu.launches[gpu.finished].describeWaiters();
  for (const Gpu &gpu : gpus)
    if (gpu.finished == gpu.launches.size())
      report += formatText("\nnote: rank {} has ended, and will signal no more",
                           gpu.rank);
  return report;
}

} // namespace tilec::sim
