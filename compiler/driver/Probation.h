#ifndef TILEC_COMPILER_DRIVER_PROBATION_H
#define TILEC_COMPILER_DRIVER_PROBATION_H

#include "compiler/lower/Backend.h"
#include "runtime/plan/GpuDevice.h"

/// Code that has only been simulated must pass its trials on a GPU before it
/// computes anything there. They run in a child process, since a wrong
/// instruction may hang the GPU or spoil its context.
namespace tilec::driver {

/// What went wrong in the trials of `target`, or nothing. The cache keeps it.
std::string holdTrials(const Backend &target, const GpuDevice &gpu);

/// The best target for `device`, or its fallback, with a warning, if that has
/// failed its trials. With no fallback it throws an `Error`. The trials are
/// held unless the cache has their outcome.
const Backend &chooseTarget(const Device &device);

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_PROBATION_H
