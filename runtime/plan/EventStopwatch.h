#ifndef TILEC_RUNTIME_PLAN_EVENTSTOPWATCH_H
#define TILEC_RUNTIME_PLAN_EVENTSTOPWATCH_H

#include "runtime/plan/GpuDevice.h"

namespace tilec {

/// The stopwatch of any driver that has streams, events and graphs as CUDA's
/// does. A `Scope`, made from the driver and `place`, keeps the GPU current.
template <typename Driver, typename Scope>
class EventStopwatch final : public Stopwatch {
public:
  EventStopwatch(const Driver &driver, auto place, unsigned nonBlockingFlag,
                 int relaxedCapture)
      : driver(driver), scope(driver, place), relaxedCapture(relaxedCapture),
        stream(create(driver.createStream, nonBlockingFlag),
               driver.destroyStream),
        start(create(driver.createEvent, 0), driver.destroyEvent),
        stop(create(driver.createEvent, 0), driver.destroyEvent) {}

  Graph capture(const Enqueue &work) override {
    check(driver.beginCapture(stream.get(), relaxedCapture));
    work(stream.get());
    void *handle = nullptr;
    check(driver.endCapture(stream.get(), &handle));
    Owned graph(handle, driver.destroyGraph);
    check(driver.instantiateGraph(&handle, graph.get(), 0));
    Graph instance(handle, driver.destroyGraphInstance);
    // The first replay also uploads the graph.
    replay(instance);
    return instance;
  }

  double replay(const Graph &graph) override {
    check(driver.recordEvent(start.get(), stream.get()));
    check(driver.launchGraph(graph.get(), stream.get()));
    check(driver.recordEvent(stop.get(), stream.get()));
    check(driver.synchronize(stream.get()));
    float milliseconds = 0;
    check(driver.getElapsedTime(&milliseconds, start.get(), stop.get()));
    return 1e3 * milliseconds;
  }

private:
  using Owned = std::unique_ptr<void, int (*)(void *)>;

  void check(int result) const { driver.check(result, "time the kernel"); }

  void *create(int (*function)(void **, unsigned), unsigned flags) const {
    void *handle = nullptr;
    check(function(&handle, flags));
    return handle;
  }

  const Driver &driver;
  Scope scope;
  int relaxedCapture;
  Owned stream, start, stop;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_EVENTSTOPWATCH_H
