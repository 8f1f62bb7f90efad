/// Settles what a call leaves open: `tune` constants, and parts of the
/// schedule.
///
///   Tuner tuner(subject, gpu.getName(), gpu.getProcessors());   // once
///   Subject settled = subject.with(tuner.pick(call));           // for each
///   shape

#ifndef TILEC_COMPILER_TUNING_TUNER_H
#define TILEC_COMPILER_TUNING_TUNER_H

#include "compiler/cost/Estimate.h"
#include "compiler/tuning/Trials.h"

namespace tilec::tuning {

struct Ranking {
  Ranking(llvm::ArrayRef<Candidate> candidates,
          std::vector<cost::Estimate> all);

  /// One for each candidate.
  std::vector<cost::Estimate> estimates;
  /// The first candidate that no other beats by a clear margin.
  size_t best = 0;
};

/// Threads may share one.
class Tuner {
public:
  /// `gpu` is the device's name, and is empty if there is no device.
  Tuner(Subject subject, std::string gpu, uint32_t processors);

  const Subject &getSubject() const { return subject; }
  const Machine &getMachine() const { return machine; }
  uint32_t getProcessors() const { return processors; }
  llvm::ArrayRef<Candidate> getCandidates() const { return candidates; }

  cost::Estimate estimate(size_t candidate, const Call &call) const;
  Ranking rank(const Call &call) const;

  /// The winner that was kept for calls like this one, else the model's best.
  Choice pick(const Call &call);

  /// Unless a winner has been kept, times the likely candidates and keeps one.
  /// The call's own tensors stay as they are.
  Choice measure(const Call &call, Track &track, Stream stream);

private:
  std::optional<Choice> findWinner(const Call &call, const Ranking &ranking);
  TrialPlan planTrials(const Ranking &ranking) const;

  Subject subject;
  std::string gpu;
  const Machine &machine;
  uint32_t processors;
  std::vector<Candidate> candidates;

  std::mutex winnersMutex;
  /// By shape class, what has been measured or looked for on disk.
  llvm::StringMap<std::optional<Choice>> winners;
};

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_TUNER_H
