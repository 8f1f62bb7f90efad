#include "compiler/tuning/Tuner.h"

#include "compiler/tuning/Winners.h"
#include "runtime/store/Cache.h"
#include "runtime/support/Fork.h"
#include "runtime/support/Interrupt.h"
#include "llvm/ADT/StringSet.h"

namespace tilec::tuning {

/// Within this of the best an earlier candidate wins, so that shapes share
/// code.
constexpr double kTie = 1.01, kTieMicroseconds = 0.02;
/// Tiles that the author did not offer must win by this factor.
constexpr double kResizingMargin = 1.08;
/// Candidates are measured if they may be within these factors of the best:
/// those like others, and the first of a kind.
constexpr double kLikelyFactor = 1.3, kPossibleFactor = 4;
constexpr size_t kMostAlike = 8, kCandidatesWithNeighbours = 2;
/// How many clusters of eight fit differs from one card to the next.
constexpr double kLargestClusterMargin = 1.04;
/// A smaller lead over the model's best is the clock's noise.
constexpr double kNoise = 0.005;

Tuner::Tuner(Subject subject, std::string gpu, uint32_t processors)
    : subject(std::move(subject)), gpu(std::move(gpu)),
      machine(driver::findMachine(this->gpu,
                                  *this->subject.options.backend.target)),
      processors(processors), candidates(tuning::getCandidates(this->subject)) {
}

Ranking::Ranking(llvm::ArrayRef<Candidate> candidates,
                 std::vector<cost::Estimate> all)
    : estimates(std::move(all)) {
  auto getTime = [&](size_t index) {
    llvm::StringRef schedule = candidates[index].choice.schedule;
    return estimates[index].time *
           (schedule.contains("tiles=") ? kResizingMargin : 1) *
           (schedule.contains("cluster=4x2") ? kLargestClusterMargin : 1);
  };
  double least = INFINITY;
  for (auto [index, each] : llvm::enumerate(estimates))
    if (each.isValid)
      least = std::min(least, getTime(index));
  // The author's first constants have the benefit of the model's doubt.
  const Choice *first = nullptr;
  for (auto [index, each] : llvm::enumerate(estimates)) {
    if (!each.isValid)
      continue;
    const Choice &choice = candidates[index].choice;
    first = first ? first : &choice;
    // More warps take more registers than it counts, if CTAs must share an SM.
    bool crowds = llvm::StringRef(choice.schedule).contains("warps=") &&
                  llvm::any_of(each.grids, [](const cost::GridEstimate &grid) {
                    return grid.waves * grid.resident > 1;
                  });
    double doubt =
        choice.constants == first->constants && !crowds ? each.doubt : 0;
    if (getTime(index) - doubt <= (kTie * least) + kTieMicroseconds) {
      best = index;
      break;
    }
  }
}

cost::Estimate Tuner::estimate(size_t candidate, const Call &call) const {
  return cost::estimate(candidates[candidate].costs, call,
                        *subject.options.backend.target, machine, processors);
}

Ranking Tuner::rank(const Call &call) const {
  std::vector<cost::Estimate> estimates;
  estimates.reserve(candidates.size());
  for (size_t index = 0; index < candidates.size(); ++index)
    estimates.push_back(estimate(index, call));
  return {candidates, std::move(estimates)};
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
  auto isWithin = [&](double factor, size_t index) {
    return estimates[index].time - estimates[index].doubt <=
           factor * estimates[ranking.best].time;
  };
  std::vector<size_t> likely;
  for (auto [index, each] : llvm::enumerate(estimates))
    if (each.isValid && isWithin(kPossibleFactor, index))
      likely.push_back(index);
  std::ranges::sort(likely, {}, [&](size_t index) {
    return std::tuple(index != ranking.best, estimates[index].time, index);
  });
  // The model may be wrong about a whole kind of candidate. So the best with
  // each schedule, and with each value of each constant, is tried too.
  llvm::StringSet<> seen;
  size_t rank = 0;
  llvm::erase_if(likely, [&](size_t index) {
    const Choice &choice = candidates[index].choice;
    bool isNew = seen.insert(choice.schedule).second;
    for (const auto &[name, value] : choice.constants)
      isNew |= seen.insert(name + ":" + formatConstant(value)).second;
    return !isNew && (++rank > kMostAlike || !isWithin(kLikelyFactor, index));
  });

  TrialPlan plan{.processors = processors,
                 .restores = subject.specialization.mayOverlap};
  for (auto [place, index] : llvm::enumerate(likely)) {
    const auto &[choice, costs, neighbours] = candidates[index];
    if (costs.prints)
      return {};
    plan.choices.push_back(choice);
    if (place < kCandidatesWithNeighbours)
      llvm::copy_if(neighbours, std::back_inserter(plan.choices),
                    [&](const Choice &neighbour) {
                      return llvm::none_of(likely, [&](size_t other) {
                        return candidates[other].choice == neighbour;
                      });
                    });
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
  llvm::raw_ostream &log = subject.options.verbose && subject.options.remarks
                               ? *subject.options.remarks
                               : llvm::nulls();
  if (plan.choices.size() < 2) {
    log << "tuning: no rival for "
        << formatChoice(candidates[ranking.best].choice) << "\n";
    return candidates[ranking.best].choice;
  }

  std::vector<double> times = runTrials(subject, plan, call, track, stream);
  size_t fastest = std::ranges::min_element(times) - times.begin();
  if (times[fastest] >= (1 - kNoise) * times.front())
    fastest = 0;
  Winner winner{plan.choices[fastest], times[fastest], gpu,
                getShapeClass(call)};
  for (auto [choice, time] : llvm::zip_equal(plan.choices, times))
    log << llvm::formatv("tuning: {0,9:f2} us  {1}\n", time,
                         formatChoice(choice));
  if (std::isfinite(winner.microseconds))
    Cache::get().write(nameWinner(subject, gpu, winner.shapeClass),
                       writeWinner(winner));
  std::scoped_lock keeping(winnersMutex);
  winners[winner.shapeClass] = winner.choice;
  return winner.choice;
}

} // namespace tilec::tuning
