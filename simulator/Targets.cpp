#include "simulator/Targets.h"

#include "simulator/amd/Module.h"

namespace tilec::sim {

std::unique_ptr<DeviceModule>
loadAssembly(const std::shared_ptr<Machine> &machine, std::string_view code) {
  return amd::isAssembly(code) ? amd::loadModule(machine, code) : nullptr;
}

} // namespace tilec::sim
