#include "compiler/driver/Combinations.h"

#include <utility>

namespace tilec::driver {

constexpr size_t kMostCombinations = 4096;

std::vector<Combination>
listCombinations(const Signature &kernel,
                 const Specialization &specialization) {
  std::vector<Combination> combinations(1);
  for (const Parameter &parameter : kernel.parameters) {
    if (parameter.kind != Parameter::Kind::Const ||
        parameter.defaults.empty() ||
        specialization.constants.contains(parameter.name))
      continue;
    for (const Combination &start : std::exchange(combinations, {}))
      for (const Constant &value : parameter.defaults)
        if (combinations.size() < kMostCombinations)
          combinations.emplace_back(start)[parameter.name] = value;
  }
  return combinations;
}

} // namespace tilec::driver
