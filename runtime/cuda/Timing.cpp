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

using Owned = std::unique_ptr<void, Result (*)(Handle)>;

class Stopwatch {
public:
  explicit Stopwatch(const Driver &driver)
      : driver(driver), stream(create(driver.createStream, kStreamNonBlocking),
                               driver.destroyStream),
        start(create(driver.createEvent, 0), driver.destroyEvent),
        stop(create(driver.createEvent, 0), driver.destroyEvent) {}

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
  double onePass = std::max(stopwatch.replay(stopwatch.capture(calls, 1)), 1.0);
  size_t passes = std::max<size_t>(
      std::min(static_cast<size_t>(kBurstMicroseconds / onePass),
               kMostCallsInBurst / calls.size()),
      1);
  Owned burst = stopwatch.capture(calls, passes);
  std::vector<double> times;
  for (int i = 0; i < kBursts; ++i) {
    std::this_thread::sleep_for(kRest);
    times.push_back(stopwatch.replay(burst) /
                    static_cast<double>(passes * calls.size()));
  }
  std::ranges::sort(times);
  return times;
}

} // namespace tilec::cuda
