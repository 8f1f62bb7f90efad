#ifndef TILEC_TOOLS_TILEC_RANKS_H
#define TILEC_TOOLS_TILEC_RANKS_H

#include "runtime/plan/Executable.h"
#include "tools/tilec/Workload.h"

namespace tilec::cli {

/// A complete call for each rank, on copies of the blocks at `addresses`.
std::vector<Call> bindRanks(const Workload &workload,
                            std::span<const uint64_t> addresses);

/// Runs all ranks at once, and waits. On the simulator each has a GPU of its
/// own; on a GPU each has a stream. Returns a line about each simulated link.
std::string runRanks(Device &device, const Executable &executable,
                     const Workload &workload,
                     std::span<const uint64_t> addresses);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_RANKS_H
