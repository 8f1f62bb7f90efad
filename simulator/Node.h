#ifndef TILEC_SIMULATOR_NODE_H
#define TILEC_SIMULATOR_NODE_H

#include "simulator/Launch.h"

namespace tilec::sim {

/// One GPU of a `Node`.
struct Gpu {
  unsigned rank = 0;
  std::deque<Launch> launches;
  size_t finished = 0;
  /// What the next launch comes after: the finished ones, and all they
  /// acquired.
  Clock inherited;
  /// What atomics have released to this GPU, by their place.
  std::unordered_map<const std::byte *, Clock> released;
  LinkBytes link;
};

/// GPUs that share memory, and their launches. Each GPU runs its own in order,
/// and only what they do in memory orders those of different GPUs.
///
/// Clusters are numbered through the whole node, so one shadow and one kind of
/// clock serve all launches. The first numbers stand for the GPUs themselves: a
/// clock that has time n for one comes after its first n launches.
class Node {
public:
  Node(GlobalMemory &memory, unsigned ranks, uint64_t seed);
  Node(const Node &) = delete;
  Node &operator=(const Node &) = delete;
  ~Node() { memory.forgetAccesses(); }

  /// The launch keeps its counters while the node lasts.
  const Launch &enqueue(unsigned rank, LaunchInputs inputs);
  void run();

  const std::deque<Gpu> &getGpus() const { return gpus; }
  bool isShared() const { return gpus.size() > 1; }
  const Launch &findLaunch(const Access &access) const;
  /// Whether `times` come after the whole of the launch that made `access`.
  bool hasEnded(const Access &access, const Times &times) const;

  /// Counts an access by `gpu`, if it is to another rank's copy.
  void countLinkBytes(Gpu &gpu, uint64_t address, size_t size, bool isWrite);
  /// Counts a multicast access. It crosses the link of `gpu` once, and then
  /// every link the other way, that of `gpu` too.
  void countMulticastBytes(Gpu &gpu, size_t size, bool isWrite);

  /// Wakes `warp` at the next `notify` of `place`.
  void watch(const std::byte *place, Warp &warp);
  void notify(const std::byte *place);

  /// What atomics have released to all GPUs, by their place.
  std::unordered_map<const std::byte *, Clock> released;
  /// How often in a row all warps were woken and none got anywhere.
  unsigned idleRounds = 0;

private:
  void finishLaunch(Gpu &gpu);
  std::string describeDeadlock() const;

  GlobalMemory &memory;
  uint64_t random;
  std::deque<Gpu> gpus;
  /// In the order of their clusters' numbers.
  std::vector<const Launch *> launches;
  uint32_t nextCluster;
  std::unordered_map<const std::byte *, std::vector<Warp *>> watchers;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_NODE_H
