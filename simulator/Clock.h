#ifndef TILEC_SIMULATOR_CLOCK_H
#define TILEC_SIMULATOR_CLOCK_H

#include "simulator/Lanes.h"

#include <memory>
#include <vector>

/// Vector clocks, which say what is ordered before what.
///
/// Every access to memory is made by an *agent* of a cluster, at a time on that
/// agent's own count. A clock holds, for each agent, the latest time that its
/// owner has synchronised with. A barrier joins clocks, and an access races
/// with an earlier one whose time its clock has not reached.
///
/// Asynchronous work has agents of its own. A WGMMA reads at time 7 of its
/// warp's `Wgmma` agent; the warp learns of time 7 only from a wait that covers
/// it, and passes that on when it arrives at an mbarrier. A producer that
/// refills the stage without having learnt of it has a race, whether or not
/// the data happened to change in this run.
namespace tilec::sim {

using Agent = uint32_t;
using Time = int32_t;

/// Reaches time 1 in `griddepcontrol.wait`.
inline constexpr Agent kPreviousGrid = 0;

/// The agents of each warp. After all of them comes one for each mbarrier,
/// which stands for the copies that complete on it and counts its phases, and
/// more for each warp that uses tensor memory.
enum class Role : uint8_t {
  /// Ordinary accesses.
  Lanes,
  /// Makes no accesses. Its time vouches for those of `Lanes`, but only for
  /// lanes that have synchronised without the rest of their warp.
  Leaders,
  Wgmma,
  Copies,
  BulkReads,
  BulkWrites
};
inline constexpr unsigned kRoles = 6;

/// `warp` counts through the cluster.
constexpr Agent getAgent(unsigned warp, Role role) {
  return 1 + warp * kRoles + static_cast<unsigned>(role);
}
constexpr unsigned getWarpOf(Agent agent) { return (agent - 1) / kRoles; }
constexpr Role getRoleOf(Agent agent) {
  return static_cast<Role>((agent - 1) % kRoles);
}

/// A time for every agent of a launch.
class Times {
public:
  /// Of an agent in the owner's cluster.
  Time get(Agent agent) const { return agent < own.size() ? own[agent] : 0; }
  Time getForeign(uint32_t cluster, Agent agent) const;
  void raise(Agent agent, Time time);
  void join(const Times &other);
  /// Takes only what `other` knows of clusters besides its owner's.
  void joinForeign(const Times &other);
  void clear();

  /// Convert between the view from inside `cluster` and that from no cluster,
  /// in which global memory keeps what has been released to it.
  void leave(uint32_t cluster);
  void enter(uint32_t cluster);

private:
  /// Other clusters are in an immutable tree, so that a chain of thousands of
  /// work items shares what they know.
  struct Node;
  std::vector<Time> own;
  std::shared_ptr<const Node> foreign;
};

/// The memories that `fence.proxy.async` can name, and then what
/// `fence.proxy.alias` covers: memory that has a multicast address too. Tensor
/// memory has fences of its own: see TensorMemory.h.
enum class Memory : uint8_t { Shared, Global, Aliased, Tensor };
inline constexpr size_t kProxyFences = 3;

struct Clock {
  Times seen;
  /// What a proxy fence has followed too, by `Memory`. TMA and WGMMA are
  /// ordered only after these ordinary accesses.
  std::array<Times, kProxyFences> fenced;

  void join(const Clock &other);
  void clear();
  void leave(uint32_t cluster);
  void enter(uint32_t cluster);
};

/// What the lanes of one warp know. A clock for each lane would be exact; this
/// keeps one for all lanes and one for those that are ahead, which errs only
/// towards missing a race.
class WarpClock {
public:
  void reset(unsigned warpInCluster);

  /// The time of an ordinary access made now.
  Time getNow() const { return now; }
  LaneMask getLeaders() const { return leaders; }
  /// What all of `lanes` know.
  const Clock &get(LaneMask lanes) const {
    return contains(aheadLanes, lanes) ? ahead : common;
  }

  /// In all of these, `kAllLanes` stands for every lane that has not exited.
  void release(LaneMask lanes, Clock &target);
  void acquire(LaneMask lanes, const Clock &source);
  void acquire(LaneMask lanes, Agent agent, Time time);
  /// Orders `lanes` among themselves.
  void synchronize(LaneMask lanes);
  void fenceProxy(LaneMask lanes, Memory memory);

private:
  template <typename Update>
  void learn(LaneMask lanes, Update update);
  void addWholeWarp(Clock &target) const;

  unsigned warp = 0;
  Time now = 1;
  Clock common;
  Clock ahead;
  LaneMask aheadLanes = 0;
  LaneMask leaders = 0;
  /// When all lanes last fenced. Each knows that only of itself.
  std::array<Time, kProxyFences> fencedAt{};
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_CLOCK_H
