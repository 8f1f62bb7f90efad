#include "compiler/driver/Targets.h"

#include "compiler/targets/amd/Gpu.h"
#include "compiler/targets/nvidia/Gpu.h"
#include "tilec/Error.h"

using namespace llvm;

namespace tilec::driver {

SmallVector<const Backend *> listTargets() {
  auto targets =
      to_vector_of<const Backend *>(make_pointer_range(nvidia::listGpus()));
  append_range(targets, make_pointer_range(amd::listGpus()));
  return targets;
}

std::string formatTargets() {
  return join(map_range(listTargets(), std::mem_fn(&Target::getName)), ", ");
}

const Backend *findTarget(StringRef name) {
  for (const Backend *target : listTargets())
    if (target->getName() == name)
      return target;
  return nullptr;
}

const Backend &getTarget(StringRef name) {
  if (const Backend *target = findTarget(name))
    return *target;
  throw ValueError("error: there is no target '" + name.str() +
                   "'; there are " + formatTargets());
}

ArrayRef<Machine> listMachines() {
  static const auto &machines = *new auto(to_vector<0>(
      concat<const Machine>(nvidia::listMachines(), amd::listMachines())));
  return machines;
}

const Machine &findMachine(StringRef gpu, const Target &target) {
  std::string name = gpu.lower();
  std::erase(name, ' ');
  for (const Machine &machine : listMachines())
    if (StringRef(name).contains(machine.name))
      return machine;
  return target.getTypicalMachine();
}

} // namespace tilec::driver
