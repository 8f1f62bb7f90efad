#ifndef TILEC_SIMULATOR_CLUSTER_H
#define TILEC_SIMULATOR_CLUSTER_H

#include "simulator/Shadow.h"
#include "simulator/Warp.h"

#include <deque>
#include <map>
#include <unordered_map>

namespace tilec::sim {

struct MBarrier {
  /// Counts and transactions stay below this.
  static constexpr int64_t kLimit = 1 << 20;

  bool isValid = false;
  /// A fence has followed `mbarrier.init`, so that copies may complete on it.
  bool isFenced = false;
  Access init;
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t bytes = 0;
  uint64_t phase = 0;
  /// Of the copies that complete in the current phase.
  Agent agent = 0;
  Time time = 1;
  /// What the arrivals so far have released, and those of finished phases.
  Clock gathered, completed;

  /// A warp that has passed a wait for the last phase, at these times of its
  /// `Lanes` and `Copies`.
  struct Waiter {
    const Warp *warp;
    uint32_t pc;
    Time time, copiesTime;
  };
  std::vector<Waiter> waiters;
};

/// A named barrier. It counts warps.
struct Barrier {
  unsigned arrived = 0;
  /// 0 for all that have not exited.
  unsigned expected = 0;
  uint32_t firstPc = 0;
  std::vector<Warp *> waiters;
  Clock gathered;
  Votes votes;
};

struct ClusterBarrier {
  uint64_t use = 0;
  unsigned arrived = 0;
  Clock gathered, completed;
};

struct Cta {
  Cta(Cluster &cluster, unsigned rank);

  void reset();
  uint32_t getId() const;
  void wake();
  /// Completes `barrier` if all its warps have arrived.
  void update(Barrier &barrier);
  /// Completes the phase if it lacks no arrival and no byte.
  void update(MBarrier &barrier);
  void endWarp(Warp &warp);

  Cluster &cluster;
  const unsigned rank;
  std::deque<Warp> warps;
  unsigned liveWarps = 0;
  /// Indexed by shared address, less the lowest one.
  ZeroedBuffer shared;
  Shadow shadow;
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, MBarrier> mbarriers;
  /// Null until a warp allocates some.
  std::unique_ptr<TensorMemory> tensorMemory;
  /// A warp has read that `clusterlaunchcontrol` cancelled nothing.
  bool hasSeenRefusal = false;
  /// What `setmaxnreg.dec` has given up, for each lane.
  uint32_t spareRegisters = 0;
  /// By agent, the latest access to `shared` that could outlive this CTA.
  std::vector<Access> visitors;
  /// What is ordered before this CTA's exit.
  Clock beforeExit;
  uint32_t exitPc = 0;
};

/// The unit that becomes resident. Its storage serves one cluster after
/// another.
struct Cluster {
  explicit Cluster(Launch &launch);

  void reset(uint32_t newId);
  /// `index` counts through the cluster.
  const Warp &getWarp(unsigned index) const;
  /// Its place in the launch.
  uint32_t getIndex() const;
  void updateBarrier();

  Launch &launch;
  /// Counts through the node.
  uint32_t id = 0;
  std::deque<Cta> ctas;
  unsigned liveWarps = 0;
  unsigned pendingOperations = 0;
  ClusterBarrier barrier;
  Agent nextAgent = 0;
  /// What atomics have released to this cluster alone, by their place.
  std::unordered_map<const std::byte *, Clock> released;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_CLUSTER_H
