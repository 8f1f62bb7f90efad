#ifndef TILEC_COMPILER_TUNING_TRIALS_H
#define TILEC_COMPILER_TUNING_TRIALS_H

#include "compiler/tuning/Candidates.h"
#include "runtime/plan/Timing.h"

namespace tilec::tuning {

/// Where candidates are timed.
class Track {
public:
  virtual ~Track() = default;

  virtual Device &getDevice() = 0;
  /// Where the memory for trials comes from.
  virtual Allocator &getAllocator() { return getDevice(); }
  /// Copies within the device's memory, in order with the work in `stream`.
  virtual void copy(uint64_t to, uint64_t from, size_t bytes,
                    Stream stream) = 0;
  /// Gives each contestant's microseconds per call. A contestant cycles through
  /// its calls, of which one has run before.
  virtual std::vector<double> race(std::span<const Contestant> contestants,
                                   const Progress &progress) = 0;
};

std::unique_ptr<Track> createTrack(GpuDevice &gpu,
                                   Allocator *allocator = nullptr);

struct TrialPlan {
  std::vector<Choice> choices{};
  uint32_t processors = 0;
  /// The kernel may read what it writes, so each run must start afresh.
  bool restores = false;
};

/// Compiles the choices side by side and times each, on copies of all that
/// `call` may write, once the work in `stream` is done. A choice that does not
/// compile or launch takes infinitely long, and so do all if the copies do not
/// fit. Shows a progress bar if standard error is a terminal.
std::vector<double> runTrials(const Subject &subject, const TrialPlan &plan,
                              const Call &call, Track &track, Stream stream);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_TRIALS_H
