// Fits the cost model's rates to the timings of measure.py, and prints them for
// FittedRates.h. It needs no GPU.
//
//   bench-fit-rates bench/rates/*.json     from the root of the checkout

#include "compiler/target/FittedRates.h"
#include "tools/tilec/Session.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace tilec;

namespace {

struct Fitted {
  StringLiteral name;
  double Rates::*rate;
  /// Holds a rate that the timings say little about near its present value.
  double inertia = 0.01;
};

/// For the rates of launches, L2 and bulk copies, which came from thousands of
/// timings of small and misaligned products.
constexpr double kSettled = 1;

/// The others decide schedules, so that new values would need new timings, or
/// describe effects that these timings do not isolate.
constexpr auto kFitted = std::to_array<Fitted>({
    {"launch", &Rates::launch, kSettled},
    {"clusterLaunch", &Rates::clusterLaunch},
    {"firstStage", &Rates::firstStage},
    {"lastStore", &Rates::lastStore},
    {"earlyStart", &Rates::earlyStart},
    {"sharedPower", &Rates::sharedPower},
    {"l2Power", &Rates::l2Power},
    {"meeting", &Rates::meeting},
    {"sustained", &Rates::sustained},
    {"loneWarp", &Rates::loneWarp},
    {"loneGroup", &Rates::loneGroup},
    {"pauseInstructions", &Rates::pauseInstructions},
    {"accessInstructions", &Rates::accessInstructions},
    {"secondLine", &Rates::secondLine},
    {"splitSector", &Rates::splitSector, kSettled},
    {"bulkStore", &Rates::bulkStore, kSettled},
    {"atomic", &Rates::atomic},
    {"spill", &Rates::spill},
    {"crowding", &Rates::crowding, kSettled},
    {"multicastShare", &Rates::multicastShare, kSettled},
    {"misalignedShare", &Rates::misalignedShare, kSettled},
    {"latency", &Rates::latency, kSettled},
    {"busyLatency", &Rates::busyLatency, kSettled},
    {"clusterLatency", &Rates::clusterLatency},
    {"latencyPerMegabyte", &Rates::latencyPerMegabyte, kSettled},
    {"drain", &Rates::drain},
    {"heldAmongDots", &Rates::heldAmongDots},
    {"heldIfDeferred", &Rates::heldIfDeferred},
    {"row", &Rates::row, kSettled},
    {"rowsSecondLine", &Rates::rowsSecondLine, kSettled},
    {"pairedRow", &Rates::pairedRow, kSettled},
    {"storedRow", &Rates::storedRow, kSettled},
    {"storedLine", &Rates::storedLine, kSettled},
    {"asyncAccess", &Rates::asyncAccess},
    {"producerAccess", &Rates::producerAccess},
    {"scatteredAccess", &Rates::scatteredAccess, kSettled},
    {"relaidAccess", &Rates::relaidAccess},
    {"coalescedAccess", &Rates::coalescedAccess, kSettled},
    {"vectorDoubt", &Rates::vectorDoubt},
});

/// The order of a call's candidates matters more than their common error.
constexpr double kOrderWeight = 2;
/// And what matters most is that its choice is the fastest. One that was not
/// timed is taken to lose this much.
constexpr double kRegretWeight = 30, kUntimedRegret = 0.1;
/// Common shapes count for this many.
constexpr double kCommonWeight = 4;
/// One case in so many is left out of the fit, to judge it.
constexpr uint64_t kLeftOutEvery = 3;

struct TimedCall {
  std::string name;
  Machine machine;
  std::vector<tuning::Candidate> candidates;
  std::vector<cost::Values> values;
  /// In microseconds, by the number of the candidate.
  std::map<size_t, double> timings;

  /// The rows of the benchmarks, whose names have a family.
  bool isCommon() const { return StringRef(name).contains('/'); }
  bool isLeftOut() const { return xxh3_64bits(name) % kLeftOutEvery == 0; }
  tuning::Ranking rank(const Rates &rates) const {
    Machine trial = machine;
    trial.rates = rates;
    const Target &target = driver::getTarget(machine.target);
    std::vector<cost::Estimate> estimates;
    for (auto [candidate, own] : zip_equal(candidates, values))
      estimates.push_back(cost::estimate(candidate.costs, own, target, trial,
                                         machine.processors));
    return {candidates, std::move(estimates)};
  }
  std::pair<size_t, double> getFastest() const {
    return *std::ranges::min_element(
        timings, {}, [](const auto &timing) { return timing.second; });
  }
  /// What a candidate loses against the fastest, as a logarithm.
  double findRegret(size_t number) const {
    return timings.contains(number)
               ? std::log(timings.at(number) / getFastest().second)
               : kUntimedRegret;
  }
  /// The same for the choice if each prediction were off by a percent or so.
  /// This has a slope to follow.
  double findLikelyRegret(const tuning::Ranking &ranking) const {
    auto getHope = [&](size_t number) {
      const cost::Estimate &each = ranking.estimates[number];
      return number == 0 ? (each.time - each.doubt) / 1.01 : each.time;
    };
    double regret = 0, odds = 0;
    for (size_t number : make_first_range(timings)) {
      double own =
          std::pow(ranking.estimates[ranking.best].time / getHope(number), 70);
      regret += own * findRegret(number);
      odds += own;
    }
    return regret / odds;
  }
};

} // namespace

static TimedCall readCall(const json::Object &row, const Machine &machine) {
  cli::Options options;
  options.file = *row.getString("file");
  options.target = machine.target;
  for (const json::Value &binding : *row.getArray("bindings"))
    options.bindings.push_back(binding.getAsString()->str());
  cli::Session session(options);
  const Signature &kernel = session.findKernel(*row.getString("kernel"));
  TimedCall timed;
  timed.machine = machine;
  timed.name = *row.getString("case");
  session.withWorkload(kernel, [&](cli::Workload &workload) {
    Call call = workload.bindForCompiling();
    auto [specialization, chosen] = session.getDefaults(call, nullptr);
    timed.candidates = tuning::getCandidates(
        {session.getSource("a fit"), kernel, specialization, chosen});
    for (auto [number, candidate] : enumerate(timed.candidates)) {
      timed.values.emplace_back(candidate.costs.terms, call,
                                machine.processors);
      if (std::optional<double> time =
              row.getObject("us")->getNumber(formatChoice(candidate.choice)))
        timed.timings[number] = *time;
    }
  });
  return timed;
}

static double findLoss(ArrayRef<TimedCall> calls, const Rates &rates,
                       const Rates &present) {
  // Like a square for small errors, and like their size for outliers.
  auto weigh = [](double error) { return std::hypot(error, 0.05); };
  double loss = 0;
  for (const TimedCall &call : calls) {

    tuning::Ranking ranking = call.rank(rates);
    SmallVector<double> errors;
    for (auto [number, time] : call.timings)
      errors.push_back(std::log(ranking.estimates[number].time / time));
    auto count = static_cast<double>(errors.size());
    double common = sum_of(errors) / count;
    loss +=
        weigh(common) +
        (kRegretWeight * (call.isCommon() ? kCommonWeight : 1) *
         (call.findRegret(ranking.best) + call.findLikelyRegret(ranking)) / 2);
    for (double error : errors)
      loss += kOrderWeight * weigh(error - common) / count;
  }
  for (auto [name, rate, inertia] : kFitted)
    loss += inertia * static_cast<double>(calls.size()) *
            std::pow(std::log(rates.*rate / present.*rate), 2);
  return loss;
}

/// Coordinate descent, by shrinking factors.
static Rates fit(ArrayRef<TimedCall> calls, const Rates &present) {
  Rates best = present;
  double least = findLoss(calls, best, present);
  for (double step :
       {1.3, 1.1, 1.2, 1.05, 1.1, 1.03, 1.1, 1.05, 1.02, 1.05, 1.02, 1.01}) {
    for (auto [name, rate, inertia] : kFitted) {
      for (double factor : {step, 1 / step}) {
        for (Rates trial = best;; best = trial) {
          trial.*rate *= factor;
          double loss = findLoss(calls, trial, present);
          if (!(loss < least))
            break;
          least = loss;
        }
      }
    }
  }
  return best;
}

/// For each call, the error of the model's choice and what that loses against
/// the fastest.
static void report(ArrayRef<TimedCall> calls, const Rates &rates) {
  int near = 0;
  double regret = 0;
  for (const TimedCall &call : calls) {
    tuning::Ranking ranking = call.rank(rates);
    auto [fastest, least] = call.getFastest();
    double loss = std::exp(call.findRegret(ranking.best)),
           ratio = ranking.estimates[ranking.best].time / (least * loss);
    outs() << formatv("  {0,-48} predicts {1:f2}x", call.name, ratio);
    if (ranking.best != fastest)
      outs() << formatv("; {0} loses {1} to {2}",
                        formatChoice(call.candidates[ranking.best].choice),
                        call.timings.contains(ranking.best)
                            ? formatv("{0:p1}", loss - 1).str()
                            : "untimed",
                        formatChoice(call.candidates[fastest].choice));
    outs() << "\n";
    regret += std::log(loss) / static_cast<double>(calls.size());

    near += std::max(ratio, 1 / ratio) <= 1.5;
  }
  outs() << formatv("{0} of {1} are within a factor of 1.5; the choice loses "
                    "{2:f3}x on average\n\n",
                    near, calls.size(), std::exp(regret));
}

int main(int argc, char **argv) try {
  ExitOnError check("error: ");
  if (argc < 2)
    check(createStringError("usage: bench-fit-rates TIMINGS.json..."));
  std::vector<TimedCall> calls;
  for (const char *path : ArrayRef(argv + 1, argc - 1)) {
    json::Value file = check(json::parse(
        check(errorOrToExpected(MemoryBuffer::getFile(path)))->getBuffer()));
    const Machine &machine =
        driver::findMachine(*file.getAsObject()->getString("device"),
                            *driver::listTargets().front());
    for (const json::Value &row : *file.getAsObject()->getArray("calls"))
      if (TimedCall call = readCall(*row.getAsObject(), machine);
          !call.timings.empty())
        calls.push_back(std::move(call));
  }
  const Rates &present = kFittedRates;

  auto leftOut =
      std::ranges::partition(calls, std::not_fn(&TimedCall::isLeftOut));
  outs() << "With the present rates:\n";
  report(calls, present);
  outs() << "Calls that were left out of a fit to the others:\n";
  report(ArrayRef(calls).take_back(leftOut.size()),
         fit(ArrayRef(calls).drop_back(leftOut.size()), present));
  Rates fitted = fit(calls, present);
  outs() << "With the rates below, fitted to all:\n";
  report(calls, fitted);
  for (auto [name, rate, inertia] : kFitted)
    outs() << "    ." << name << format(" = %.3g,\n", fitted.*rate);
} catch (const std::exception &error) {
  errs() << error.what() << "\n";
  return 1;
}
