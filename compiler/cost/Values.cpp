#include "compiler/cost/Values.h"

#include "runtime/plan/Evaluator.h"

namespace tilec::cost {

Values::Values(const plan::LaunchPlan &terms, const Call &call,
               uint32_t processors)
    : registers(terms.registers) {
  for (auto [parameter, place] : terms.inputs)
    registers[place] =
        call.isBound(parameter) ? call.getBits(parameter) : kLargeExtent;
  plan::evaluate(terms, registers.data(), processors);
}

} // namespace tilec::cost
