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

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_TIMING_H
