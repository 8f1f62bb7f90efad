#include "runtime/cuda/Timing.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tilec::cuda {
namespace {

constexpr double kBurstMicroseconds = 8000;
constexpr size_t kMostCallsInBurst = 400;
constexpr int kBursts = 7;
constexpr std::chrono::milliseconds kRest{40};
constexpr double kSprintMicroseconds = 1500;
constexpr size_t kSprints = 5;
/// A rest of this many times a sprint keeps the GPU below its power limit.
constexpr double kRestPerSprint = 4;

using Owned = std::unique_ptr<void, Result (*)(Handle)>;

struct Burst {
  Owned graph;
  double calls;
};

class Stopwatch {
public:
  explicit Stopwatch(const Driver &driver)
      : driver(driver), stream(create(driver.createStream, kStreamNonBlocking),
                               driver.destroyStream),
        start(create(driver.createEvent, 0), driver.destroyEvent),
        stop(create(driver.createEvent, 0), driver.destroyEvent) {}

  /// Passes through `calls` that take about so many `microseconds`.
  Burst captureBurst(std::span<const Enqueue> calls, double microseconds) {
    Owned once = capture(calls, 1);
    size_t passes = std::min(
        static_cast<size_t>(microseconds / std::max(replay(once), 1.0)),
        kMostCallsInBurst / calls.size());
    return {passes > 1 ? capture(calls, passes) : std::move(once),
            static_cast<double>(std::max<size_t>(passes, 1) * calls.size())};
  }

  Owned capture(std::span<const Enqueue> calls, size_t passes) {
    check(driver.beginCapture(stream.get(), kCaptureRelaxed));
    for (size_t i = 0; i < passes * calls.size(); ++i)
      calls[i % calls.size()](stream.get());
    Handle handle = nullptr;
    check(driver.endCapture(stream.get(), &handle));
    Owned graph(handle, driver.destroyGraph);
    check(driver.instantiateGraph(&handle, graph.get(), 0));
    Owned instance(handle, driver.destroyGraphInstance);
    // The first replay also uploads the graph.
    replay(instance);
    return instance;
  }

  /// Returns microseconds.
  double replay(const Owned &graph) {
    check(driver.recordEvent(start.get(), stream.get()));
    check(driver.launchGraph(graph.get(), stream.get()));
    check(driver.recordEvent(stop.get(), stream.get()));
    check(driver.synchronize(stream.get()));
    float milliseconds = 0;
    check(driver.getElapsedTime(&milliseconds, start.get(), stop.get()));
    return 1e3 * milliseconds;
  }

private:
  void check(Result result) const { driver.check(result, "time the kernel"); }

  Handle create(Result (*function)(Handle *, unsigned), unsigned flags) const {
    Handle handle = nullptr;
    check(function(&handle, flags));
    return handle;
  }

  const Driver &driver;
  Owned stream, start, stop;
};

} // namespace

std::vector<double> timeCalls(CudaDevice &device,
                              std::span<const Enqueue> calls) {
  ContextScope scope(getDriver(), device.getContext());
  Stopwatch stopwatch(getDriver());
  Burst burst = stopwatch.captureBurst(calls, kBurstMicroseconds);
  std::vector<double> times;
  for (int i = 0; i < kBursts; ++i) {
    std::this_thread::sleep_for(kRest);
    times.push_back(stopwatch.replay(burst.graph) / burst.calls);
  }
  std::ranges::sort(times);
  return times;
}

std::vector<double> raceCalls(CudaDevice &device,
                              std::span<const Contestant> contestants,
                              const Progress &progress) {
  ContextScope scope(getDriver(), device.getContext());
  Stopwatch stopwatch(getDriver());
  size_t count = contestants.size();
  std::vector<Burst> sprints;
  sprints.reserve(count);
  for (const Contestant &calls : contestants)
    sprints.push_back(stopwatch.captureBurst(calls, kSprintMicroseconds));

  std::vector<std::vector<double>> times(count);
  for (size_t turn = 0; turn < kSprints * count; ++turn) {
    progress(turn, kSprints * count);
    const Burst &sprint = sprints[turn % count];
    double time = stopwatch.replay(sprint.graph);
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

} // namespace tilec::cuda
