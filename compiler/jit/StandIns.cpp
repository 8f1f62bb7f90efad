#include "compiler/jit/StandIns.h"

namespace tilec::jit {

static bool implies(const TensorFacts &known, const TensorFacts &assumed) {
  return known.unitDim == assumed.unitDim &&
         known.alignment >= assumed.alignment &&
         known.wholeRows >= assumed.wholeRows &&
         known.mappable >= assumed.mappable;
}

static bool implies(const Specialization &known,
                    const Specialization &assumed) {
  return known.constants == assumed.constants &&
         known.mayOverlap <= assumed.mayOverlap &&
         llvm::all_of_zip(known.tensors, assumed.tensors,
                          [](const auto &given, const auto &wanted) {
                            return given.first == wanted.first &&
                                   implies(given.second, wanted.second);
                          });
}

void StandIns::add(const Request &request, const tuning::Tuner &tuner,
                   const tuning::Choice &choice, const Runner &runner) {
  llvm::ArrayRef<tuning::Candidate> candidates = tuner.getCandidates();
  const auto *found =
      std::ranges::find(candidates, choice, &tuning::Candidate::choice);
  std::scoped_lock lock(mutex);
  if (found != candidates.end() &&
      !std::ranges::count(entries, &runner, &Entry::runner))
    entries.push_back({request.getPlace(), &tuner,
                       static_cast<size_t>(found - candidates.begin()),
                       &runner});
}

const Runner *StandIns::find(const Call &call, const Request &request) const {
  Specialization known = call.getSpecialization();
  const Runner *best = nullptr;
  double least = INFINITY;
  std::scoped_lock lock(mutex);
  for (const auto &[place, tuner, candidate, runner] : entries) {
    if (place != request.getPlace() ||
        !implies(known, tuner->getSubject().specialization))
      continue;
    cost::Estimate estimate = tuner->estimate(candidate, call);
    if (estimate.isValid && estimate.time < least)
      std::tie(best, least) = std::pair(runner, estimate.time);
  }
  return best;
}

} // namespace tilec::jit
