#ifndef TILEC_RUNTIME_SIM_LAUNCH_H
#define TILEC_RUNTIME_SIM_LAUNCH_H

#include "runtime/sim/Cluster.h"
#include "runtime/sim/GlobalMemory.h"
#include "runtime/sim/Simulator.h"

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

/// What a launch is given.
struct LaunchInputs {
  const Program &program;
  const Options &options;
  GlobalMemory &memory;
  LaunchShape shape;
  uint32_t clusters;
  uint32_t residentClusters;
  std::span<std::byte> parameters;
  /// The module's `.const` variables.
  std::span<std::byte> constants;
};

/// One run of a grid: decides which warp runs and which operation completes.
///
/// Clocks find races whatever the order, so only a few clusters run at a time.
/// More become resident when those cannot go on, up to what the device holds.
class Launch : public LaunchInputs {
public:
  explicit Launch(const LaunchInputs &inputs);
  ~Launch();

  void run();

  unsigned getWarpsPerCta() const {
    return alignUp(shape.threads, kWarpSize) / kWarpSize;
  }
  uint32_t getSharedBytes() const {
    return program.kernel.dynamicSharedStart - kSharedStart + shape.sharedBytes;
  }

  void schedule(Warp &warp);
  /// Runs `complete` when `Options::completion` says so.
  void defer(Cluster &cluster, std::function<void()> complete);

  /// Something changed that a waiting warp might see.
  void noteProgress() { idleRounds = 0; }
  void noteParked() { hasParked = true; }
  /// Wakes `warp` at the next `notify` of `place`.
  void watch(const std::byte *place, Warp &warp);
  void notify(const std::byte *place);

  /// One entry of a report.
  std::string describe(uint32_t pc, std::string_view severity,
                       std::string_view message) const;
  /// Such as "write by a WGMMA of warp 3 of CTA 0".
  std::string describe(const Access &access) const;

  /// By `pc`.
  std::vector<Counters> counters;
  /// Instructions executed, which is also the time in nanoseconds.
  uint64_t time = 0;
  /// What atomics have released to the whole device, by their place.
  std::unordered_map<const std::byte *, Clock> released;

private:
  struct Operation {
    Cluster *cluster;
    std::function<void()> complete;
  };

  /// A number below `bound`.
  uint64_t draw(uint64_t bound);
  bool startCluster(uint32_t limit);
  void retireIfDone(Cluster &cluster);
  void runWarp();
  void completeOperation();
  void wakeParkedWarps();
  void showProgress();
  std::string describeDeadlock() const;

  uint64_t random;
  std::deque<Cluster> storage;
  std::vector<Cluster *> vacant;
  uint32_t started = 0;
  uint32_t finished = 0;
  std::deque<Warp *> ready;
  /// By the turn on which each is due.
  std::multimap<uint64_t, Operation> operations;
  uint64_t turn = 0;
  std::unordered_map<const std::byte *, std::vector<Warp *>> watchers;
  bool hasParked = false;
  /// How often in a row all warps were woken and none got anywhere.
  unsigned idleRounds = 0;
  std::chrono::steady_clock::time_point nextProgress;
  bool hasShownProgress = false;
};

} // namespace tilec::sim

#endif // TILEC_RUNTIME_SIM_LAUNCH_H
