#include "compiler/tuning/Machine.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::tuning {

const Machine &findMachine(std::string_view gpu, std::string_view target) {
  std::string name = llvm::StringRef(gpu).lower();
  std::erase(name, ' ');
  for (const Machine &machine : kMachines)
    if (llvm::StringRef(name).contains(machine.name))
      return machine;
  for (const Machine &machine : kMachines)
    if (machine.target == target)
      return machine;
  // The remaining target is another GeForce's.
  return findMachine("rtx4090", "");
}

} // namespace tilec::tuning
