#include "compiler/driver/Targets.h"

#include "compiler/targets/nvidia/Gpu.h"
#include "tilec/Error.h"

using namespace llvm;

namespace tilec::driver {

SmallVector<const Backend *> listTargets() {
  return to_vector_of<const Backend *>(make_pointer_range(nvidia::listGpus()));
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
  throw ValueError(
      "error: there is no target '" + name.str() + "'; there are " +
      join(map_range(listTargets(), std::mem_fn(&Target::getName)), ", "));
}

ArrayRef<Machine> listMachines() { return nvidia::listMachines(); }

const Machine &findMachine(StringRef gpu, const Target &target) {
  std::string name = gpu.lower();
  std::erase(name, ' ');
  for (const Machine &machine : listMachines())
    if (StringRef(name).contains(machine.name))
      return machine;
  return target.getTypicalMachine();
}

} // namespace tilec::driver
