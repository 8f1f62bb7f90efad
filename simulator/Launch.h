#ifndef TILEC_SIMULATOR_LAUNCH_H
#define TILEC_SIMULATOR_LAUNCH_H

#include "simulator/Cluster.h"
#include "simulator/GlobalMemory.h"
#include "simulator/Simulator.h"

#include <chrono>
#include <span>

namespace tilec::sim {

/// Of one instruction; see `LineCounters`.
struct Counters {
  uint64_t instructions = 0;
  uint64_t tensorCoreInstructions = 0;
  uint64_t bankConflicts = 0;
  uint64_t globalSectors = 0;

  void operator+=(const Counters &other) {
    instructions += other.instructions;
    tensorCoreInstructions += other.tensorCoreInstructions;
    bankConflicts += other.bankConflicts;
    globalSectors += other.globalSectors;
  }
};

class Node;
struct Gpu;

/// A number below `bound`, from the generator whose state is `state`.
uint64_t draw(uint64_t &state, uint64_t bound);

/// What a launch is given.
struct LaunchInputs {
  const Program &program;
  const Options &options;
  GlobalMemory &memory;
  LaunchShape shape;
  uint32_t clusters;
  uint32_t residentClusters;
  std::vector<std::byte> parameters;
  /// The module's `.const` variables.
  std::span<std::byte> constants;
};

/// One run of a grid: decides which warp runs and which operation completes.
///
/// Clocks find races whatever the order, so only a few clusters run at a time.
/// More become resident when those cannot go on, up to what the device holds.
class Launch : public LaunchInputs {
public:
  /// `position` counts the launches of `gpu`, and `firstCluster` the clusters
  /// of `node`.
  Launch(LaunchInputs inputs, Node &node, Gpu &gpu, size_t position,
         uint32_t firstCluster);
  ~Launch();

  /// In the last two, no warp could run. Some poll memory, or none does.
  enum class State : uint8_t { Finished, Busy, Polling, Stuck };
  /// Runs a warp or completes an operation, at most `turns` times.
  State run(uint64_t turns);
  void wakeParkedWarps();

  bool hasMade(const Access &access) const {
    return access.cluster - firstCluster < clusters;
  }

  unsigned getWarpsPerCta() const {
    unsigned warpSize = program.architecture.warpSize;
    return (shape.threads + warpSize - 1) / warpSize;
  }
  uint32_t getSharedBytes() const {
    return program.kernel.dynamicSharedStart -
           program.architecture.sharedStart + shape.sharedBytes;
  }

  void schedule(Warp &warp);
  /// Runs `complete` when `Options::completion` says so.
  /// If all are late, one that `isSlow` comes after the others.
  void defer(Cluster &cluster, std::function<void()> complete,
             bool isSlow = false);

  /// Keeps a cluster from starting, and returns its index. Nothing if all have.
  std::optional<uint32_t> cancelCluster();

  /// Something changed that a waiting warp might see.
  void noteProgress();
  void noteParked() { hasParked = true; }

  /// One entry of a report.
  std::string describe(uint32_t pc, std::string_view severity,
                       std::string_view message) const;
  /// Such as "write by a WGMMA of warp 3 of CTA 0". `lane` is for an access
  /// whose mask does not tell.
  std::string describe(const Access &access,
                       std::optional<unsigned> lane = {}) const;

  /// The notes of a report of deadlock.
  std::string describeWaiters() const;

  Node &node;
  Gpu &gpu;
  const size_t position;
  const uint32_t firstCluster;
  /// By `pc`.
  std::vector<Counters> counters;
  /// Instructions executed, which is also the time in nanoseconds.
  uint64_t time = 0;
  /// What the finished clusters knew of other clusters.
  Times acquired;

private:
  struct Operation {
    Cluster *cluster;
    std::function<void()> complete;
  };

  uint64_t draw(uint64_t bound) { return sim::draw(random, bound); }
  bool startCluster(uint32_t limit);
  void retireIfDone(Cluster &cluster);
  void runWarp();
  void completeOperation();
  void showProgress();
  std::string describeRank() const;

  uint64_t random;
  std::deque<Cluster> storage;
  std::vector<Cluster *> vacant;
  uint32_t started = 0;
  uint32_t finished = 0;
  std::deque<Warp *> ready;
  /// By the turn on which each is due.
  std::multimap<uint64_t, Operation> operations;
  uint64_t turn = 0;
  bool hasParked = false;
  std::chrono::steady_clock::time_point nextProgress;
  bool hasShownProgress = false;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_LAUNCH_H
