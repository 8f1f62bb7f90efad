#ifndef TILEC_SIMULATOR_SIMULATOR_H
#define TILEC_SIMULATOR_SIMULATOR_H

#include "runtime/plan/Device.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tilec::sim {

/// When a copy or an MMA that has been issued takes effect.
enum class Completion : uint8_t {
  /// At once.
  Early,
  /// When no warp can go on without it.
  Late,
  /// After a delay drawn from the seed, which also orders the warps.
  Seeded
};

struct Options {
  Completion completion = Completion::Seeded;
  uint64_t seed = 0;
  uint32_t processors = 132;
  /// A launch that takes over a second shows its progress, if standard error
  /// is a terminal.
  bool showProgress = false;
  /// Lets pass what other compilers' code is known to get away with: no fence
  /// after `mbarrier.init`, round `tcgen05` or between a read and a copy over
  /// it, and a base offset in a descriptor with no swizzle.
  bool isLenient = false;
  /// If it is set, work items that race only to store one value in one place
  /// are no fault, and this hears of each such store.
  std::function<void(const std::function<std::string()> &describe)>
      warnOfRepeat = nullptr;
};

/// What the instructions of one source line did. Instructions count once for
/// each warp, and a WGMMA once for its warpgroup.
struct LineCounters {
  /// Empty and 0 for instructions without a `.loc`.
  std::string file;
  uint32_t line = 0;
  uint64_t instructions = 0;
  uint64_t tensorCoreInstructions = 0;
  /// Passes over shared memory beyond the fewest that the accesses' size needs.
  uint64_t bankConflicts = 0;
  /// 32-byte sectors of global memory read or written, by TMA too.
  uint64_t globalSectors = 0;
};

/// An address in the first rank's copy of a `Peers`, plus this, is its
/// multicast address.
inline constexpr uint64_t kMulticastOffset = uint64_t{1} << 56;

/// What one GPU has exchanged with the others.
struct LinkBytes {
  uint64_t sent = 0, received = 0;
};

/// Runs PTX, or an assembly that Targets.cpp lists, on the CPU: `load` takes
/// either text. A launch returns when it has ended, and throws the first fault
/// that it finds as an `Error` that names the lines of the source and the text.
class Simulator : public Device {
public:
  /// Puts the first and last `bytes` of the allocation at `address` out of
  /// bounds for kernels. The host may still copy them.
  virtual void setGuards(uint64_t address, size_t bytes) = 0;

  /// Says that the allocation at `address` holds, after its guard, a copy for
  /// each rank, `rankBytes` apart.
  virtual void setPeers(uint64_t address, unsigned ranks, size_t rankBytes) = 0;

  /// Calls `enqueue` for each rank, and then runs all their launches together,
  /// as if each rank had a GPU of its own.
  virtual std::vector<LinkBytes>
  runRanks(unsigned ranks, const std::function<void(unsigned)> &enqueue) = 0;

  /// Sums over all launches so far, ordered by file and line.
  virtual std::vector<LineCounters> getCounters() const = 0;
};

std::unique_ptr<Simulator> createSimulator(const Options &options = {});

/// A table for people, one row for each source line.
std::string formatCounters(const std::vector<LineCounters> &counters);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_SIMULATOR_H
