#ifndef TILEC_RUNTIME_PLAN_TIMING_H
#define TILEC_RUNTIME_PLAN_TIMING_H

#include "runtime/plan/GpuDevice.h"

#include <functional>
#include <vector>

namespace tilec {

/// Returns the microseconds per call of several bursts, in rising order.
///
/// A burst cycles through `calls` for a few milliseconds. It is replayed from a
/// graph, so that no host time counts, after a rest that lets the GPU's
/// clock recover. Each call should have run once before.
std::vector<double> timeCalls(GpuDevice &device,
                              std::span<const Enqueue> calls);

/// Calls that do the same work on different memory.
using Contestant = std::vector<Enqueue>;
using Progress = std::function<void(size_t done, size_t all)>;

/// Returns each contestant's median microseconds per call. They take turns, in
/// bursts that are as short as will still tell them apart.
std::vector<double> raceCalls(GpuDevice &device,
                              std::span<const Contestant> contestants,
                              const Progress &progress);

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_TIMING_H
