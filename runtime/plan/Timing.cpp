#include "runtime/plan/Timing.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tilec {
namespace {

constexpr double kBurstMicroseconds = 8000;
constexpr size_t kMostCallsInBurst = 400;
constexpr int kBursts = 7;
constexpr std::chrono::milliseconds kRest{40};
constexpr double kSprintMicroseconds = 1500;
constexpr size_t kSprints = 5;
/// A rest of this many times a sprint keeps the GPU below its power limit.
constexpr double kRestPerSprint = 4;

struct Burst {
  Stopwatch::Graph graph;
  double calls;
};

/// Passes through `calls` that take about so many `microseconds`.
Burst captureBurst(Stopwatch &stopwatch, std::span<const Enqueue> calls,
                   double microseconds) {
  auto capture = [&](size_t passes) {
    return stopwatch.capture([&](Stream stream) {
      for (size_t i = 0; i < passes * calls.size(); ++i)
        calls[i % calls.size()](stream);
    });
  };
  Stopwatch::Graph once = capture(1);
  size_t passes = std::min(
      static_cast<size_t>(microseconds / std::max(stopwatch.replay(once), 1.0)),
      kMostCallsInBurst / calls.size());
  return {passes > 1 ? capture(passes) : std::move(once),
          static_cast<double>(std::max<size_t>(passes, 1) * calls.size())};
}

} // namespace

std::vector<double> timeCalls(GpuDevice &device,
                              std::span<const Enqueue> calls) {
  std::unique_ptr<Stopwatch> stopwatch = device.createStopwatch();
  Burst burst = captureBurst(*stopwatch, calls, kBurstMicroseconds);
  std::vector<double> times;
  for (int i = 0; i < kBursts; ++i) {
    std::this_thread::sleep_for(kRest);
    times.push_back(stopwatch->replay(burst.graph) / burst.calls);
  }
  std::ranges::sort(times);
  return times;
}

std::vector<double> raceCalls(GpuDevice &device,
                              std::span<const Contestant> contestants,
                              const Progress &progress) {
  std::unique_ptr<Stopwatch> stopwatch = device.createStopwatch();
  size_t count = contestants.size();
  std::vector<Burst> sprints;
  sprints.reserve(count);
  for (const Contestant &calls : contestants)
    sprints.push_back(captureBurst(*stopwatch, calls, kSprintMicroseconds));

  std::vector<std::vector<double>> times(count);
  for (size_t turn = 0; turn < kSprints * count; ++turn) {
    progress(turn, kSprints * count);
    const Burst &sprint = sprints[turn % count];
    double time = stopwatch->replay(sprint.graph);
    times[turn % count].push_back(time / sprint.calls);
    std::chrono::duration<double, std::micro> rest(kRestPerSprint * time);
    std::this_thread::sleep_for(std::min<decltype(rest)>(rest, kRest));
  }
  std::vector<double> medians;
  for (std::vector<double> &each : times) {
    std::ranges::sort(each);
    medians.push_back(each[kSprints / 2]);
  }
  return medians;
}

} // namespace tilec
