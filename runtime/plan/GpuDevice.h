#ifndef TILEC_RUNTIME_PLAN_GPUDEVICE_H
#define TILEC_RUNTIME_PLAN_GPUDEVICE_H

#include "runtime/plan/Device.h"

#include <functional>

namespace tilec {

/// Puts one call in a stream.
using Enqueue = std::function<void(Stream)>;

/// Times work on one GPU, for the thread that made it. The work is replayed
/// from a graph, so that no host time counts.
class Stopwatch {
public:
  using Graph = std::shared_ptr<void>;

  virtual ~Stopwatch() = default;

  virtual Graph capture(const Enqueue &work) = 0;
  /// Returns microseconds.
  virtual double replay(const Graph &graph) = 0;
};

/// A real GPU, of any maker. Any thread may call it, and finds its own current
/// GPU unchanged. All but `write`, `read` and `synchronize` may be captured. It
/// lives as long as the process.
class GpuDevice : public Device {
public:
  /// Such as `NVIDIA H100 80GB HBM3`.
  virtual const std::string &getName() const = 0;
  /// Its `Platform`'s name, and its number among that one's GPUs.
  virtual std::string_view getPlatformName() const = 0;
  virtual int getOrdinal() const = 0;
  /// Such as `CUDA 13.0`.
  virtual std::string getDriverName() const = 0;
  /// False if its driver could not even say what is wrong with such code.
  virtual bool mayLoad(std::string_view target) const = 0;

  /// Whether the work that is put in `stream` now goes into a graph.
  virtual bool isCapturing(Stream stream) = 0;
  /// While the result lives, this thread may wait and allocate without spoiling
  /// a capture that another has begun.
  virtual std::shared_ptr<void> spareCaptures() = 0;
  virtual void copy(uint64_t to, uint64_t from, size_t bytes,
                    Stream stream) = 0;
  virtual std::unique_ptr<Stopwatch> createStopwatch() = 0;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_GPUDEVICE_H
