#ifndef TILEC_SIMULATOR_AMD_MODULE_H
#define TILEC_SIMULATOR_AMD_MODULE_H

#include "simulator/Machine.h"

/// Runs assembly for gfx942 and gfx950, as LLVM prints it. Each wave is a
/// `Warp` and each workgroup a `Cta`, so memory, clocks, reports and the order
/// of running are those of PTX.
namespace tilec::sim::amd {

bool isAssembly(std::string_view text);

std::unique_ptr<DeviceModule> loadModule(std::shared_ptr<Machine> machine,
                                         std::string_view text);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_MODULE_H
