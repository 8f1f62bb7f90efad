#ifndef TILEC_SIMULATOR_TARGETS_H
#define TILEC_SIMULATOR_TARGETS_H

#include "simulator/Machine.h"

/// The list of the assembly languages that run here, besides PTX.
namespace tilec::sim {

/// Null if `code` is in none of them.
std::unique_ptr<DeviceModule>
loadAssembly(const std::shared_ptr<Machine> &machine, std::string_view code);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_TARGETS_H
