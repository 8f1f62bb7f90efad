#ifndef TILEC_RUNTIME_CUDA_TIMING_H
#define TILEC_RUNTIME_CUDA_TIMING_H

#include "runtime/cuda/CudaDevice.h"

#include <functional>
#include <vector>

namespace tilec::cuda {

/// Puts one call in a stream.
using Enqueue = std::function<void(Stream)>;

/// Returns the microseconds per call of several bursts, in rising order.
///
/// A burst cycles through `calls` for a few milliseconds. It is replayed from a
/// CUDA graph, so that no host time counts, after a rest that lets the GPU's
/// clock recover. Each call should have run once before.
std::vector<double> timeCalls(CudaDevice &device,
                              std::span<const Enqueue> calls);

/// Calls that do the same work on different memory.
using Contestant = std::vector<Enqueue>;
using Progress = std::function<void(size_t done, size_t all)>;

/// Returns each contestant's median microseconds per call. They take turns, in
/// bursts that are as short as will still tell them apart.
std::vector<double> raceCalls(CudaDevice &device,
                              std::span<const Contestant> contestants,
                              const Progress &progress);

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_TIMING_H
