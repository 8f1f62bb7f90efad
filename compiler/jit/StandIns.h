/// A kernel's loaded variants, any of which may run a call whose own variant is
/// still being compiled, if it assumes nothing that the call does not meet.

#ifndef TILEC_COMPILER_JIT_STANDINS_H
#define TILEC_COMPILER_JIT_STANDINS_H

#include "compiler/tuning/Tuner.h"
#include "runtime/plan/Dispatcher.h"

namespace tilec::jit {

/// Threads may share one.
class StandIns {
public:
  /// `runner` is what `tuner`'s subject gives with `choice`. Both must last.
  void add(const Request &request, const tuning::Tuner &tuner,
           const tuning::Choice &choice, const Runner &runner);

  /// The one that the model expects to be fastest, or null if none is right.
  const Runner *find(const Call &call, const Request &request) const;

private:
  struct Entry {
    uint64_t place;
    const tuning::Tuner *tuner;
    /// Among the tuner's.
    size_t candidate;
    const Runner *runner;
  };
  mutable std::mutex mutex;
  std::vector<Entry> entries;
};

} // namespace tilec::jit

#endif // TILEC_COMPILER_JIT_STANDINS_H
