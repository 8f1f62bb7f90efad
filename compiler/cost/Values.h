#ifndef TILEC_COMPILER_COST_VALUES_H
#define TILEC_COMPILER_COST_VALUES_H

#include "compiler/cost/Costs.h"

namespace tilec::cost {

/// What an extent counts as if a call leaves it unbound.
inline constexpr int64_t kLargeExtent = 4096;

/// The terms' values in one call.
class Values {
public:
  Values(const plan::LaunchPlan &terms, const Call &call, uint32_t processors);

  int64_t getInteger(Term term) const {
    return std::max<int64_t>(static_cast<int64_t>(registers[term]), 0);
  }
  double operator[](Term term) const {
    return static_cast<double>(getInteger(term));
  }

private:
  std::vector<uint64_t> registers;
};

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_VALUES_H
