#include "compiler/tuning/Tuner.h"

#include "compiler/tuning/Winners.h"
#include "runtime/store/Cache.h"
#include "runtime/support/Fork.h"
#include "runtime/support/Interrupt.h"

namespace tilec::tuning {

/// Within this of the best an earlier candidate wins, so that shapes share
/// code.
constexpr double kTie = 1.01, kTieMicroseconds = 0.02;
/// Candidates are measured if they may be within this factor of the best.
constexpr double kLikelyFactor = 1.3;
constexpr size_t kMostCandidates = 14, kCandidatesWithNeighbours = 2;
/// A smaller lead over the model's best is the clock's noise.
constexpr double kNoise = 0.005;

Tuner::Tuner(Subject subject, std::string gpu, uint32_t processors)
    : subject(std::move(subject)), gpu(std::move(gpu)),
      machine(driver::findMachine(this->gpu,
                                  *this->subject.options.backend.target)),
      processors(processors), candidates(tuning::getCandidates(this->subject)) {
}

Ranking Tuner::rank(const Call &call) const {
  Ranking ranking;
  double least = INFINITY;
  for (const Candidate &candidate : candidates) {
    const cost::Estimate &each = ranking.estimates.emplace_back(
        cost::estimate(candidate.costs, call, *subject.options.backend.target,
                       machine, processors));
    if (each.isValid)
      least = std::min(least, each.time);
  }
  // The author's first constants have the benefit of the model's doubt.
  const Choice *first = nullptr;
  for (auto [index, each] : llvm::enumerate(ranking.estimates)) {
    if (!each.isValid)
      continue;
    const Choice &choice = candidates[index].choice;
    first = first ? first : &choice;
    double doubt = choice.constants == first->constants ? each.doubt : 0;
    if (each.time - doubt <= (kTie * least) + kTieMicroseconds) {
      ranking.best = index;
      break;
    }
  }
  return ranking;
}

std::optional<Choice> Tuner::findWinner(const Call &call,
                                        const Ranking &ranking) {
  if (gpu.empty())
    return std::nullopt;
  std::string shapeClass = getShapeClass(call);
  std::scoped_lock lock(winnersMutex);
  auto [entry, isNew] = winners.try_emplace(shapeClass);
  std::optional<Choice> &winner = entry->second;
  if (isNew) {
    Cache cache = Cache::get();
    std::string name = nameWinner(subject, gpu, shapeClass);
    try {
      if (std::optional<std::string> bytes = cache.read(name))
        winner = readWinner(name, *bytes).choice;
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
    }
  }
  // An `assert` may rule it out for other shapes of its class.
  for (auto [candidate, each] : llvm::zip_equal(candidates, ranking.estimates))
    if (winner && each.isValid &&
        candidate.choice.constants == winner->constants &&
        !llvm::errorToBool(
            parseScheduleOverrides(winner->schedule).takeError()))
      return winner;
  return std::nullopt;
}

Choice Tuner::pick(const Call &call) {
  if (candidates.empty())
    return {};
  Ranking ranking = rank(call);
  return findWinner(call, ranking).value_or(candidates[ranking.best].choice);
}

/// The model's best comes first.
TrialPlan Tuner::planTrials(const Ranking &ranking) const {
  const std::vector<cost::Estimate> &estimates = ranking.estimates;
  std::vector<size_t> likely;
  for (auto [index, each] : llvm::enumerate(estimates))
    if (each.isValid &&
        each.time - each.doubt <= kLikelyFactor * estimates[ranking.best].time)
      likely.push_back(index);
  std::ranges::sort(likely, {}, [&](size_t index) {
    return std::tuple(index != ranking.best, estimates[index].time, index);
  });
  likely.resize(std::min(likely.size(), kMostCandidates));

  TrialPlan plan{.processors = processors,
                 .restores = subject.specialization.mayOverlap};
  for (auto [place, index] : llvm::enumerate(likely)) {
    const auto &[choice, costs, neighbours] = candidates[index];
    if (costs.prints)
      return {};
    plan.choices.push_back(choice);
    if (place < kCandidatesWithNeighbours)
      llvm::append_range(plan.choices, neighbours);
    for (const cost::TensorCosts &tensor : costs.tensors)
      plan.restores |= tensor.isRead && tensor.parameter >= 0 &&
                       subject.kernel.parameters[tensor.parameter].isWritable();
  }
  return plan;
}

Choice Tuner::measure(const Call &call, Track &track, Stream stream) {
  if (candidates.empty())
    return {};
  // A trial would wait for the other ranks, which must also choose alike.
  if (int world = call.getSignature().find(kWorld);
      world >= 0 &&
      call.getConstants().at(std::string(kWorld)) != Constant(int64_t{1}))
    return pick(call);
  Ranking ranking = rank(call);
  if (std::optional<Choice> winner = findWinner(call, ranking))
    return *winner;
  // Trials of two kernels at once would slow each other.
  static ProcessLocal<std::timed_mutex> measuring;
  std::unique_lock lock = awaitLock(*measuring);
  if (std::optional<Choice> winner = findWinner(call, ranking))
    return *winner;
  TrialPlan plan = planTrials(ranking);
  if (plan.choices.size() < 2)
    return candidates[ranking.best].choice;

  std::vector<double> times = runTrials(subject, plan, call, track, stream);
  size_t fastest = std::ranges::min_element(times) - times.begin();
  if (times[fastest] >= (1 - kNoise) * times.front())
    fastest = 0;
  Winner winner{plan.choices[fastest], times[fastest], gpu,
                getShapeClass(call)};
  if (subject.options.verbose && subject.options.remarks)
    for (auto [choice, time] : llvm::zip_equal(plan.choices, times))
      *subject.options.remarks << llvm::formatv("tuning: {0,9:f2} us  {1}\n",
                                                time, formatChoice(choice));
  if (std::isfinite(winner.microseconds))
    Cache::get().write(nameWinner(subject, gpu, winner.shapeClass),
                       writeWinner(winner));
  std::scoped_lock keeping(winnersMutex);
  winners[winner.shapeClass] = winner.choice;
  return winner.choice;
}

} // namespace tilec::tuning
