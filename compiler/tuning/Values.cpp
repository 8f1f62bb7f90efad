#include "compiler/tuning/Values.h"

#include "runtime/kernel/Numbers.h"

namespace tilec::tuning {

Values::Values(const plan::LaunchPlan &terms, const Call &call,
               uint32_t processors)
    : registers(terms.registers) {
  for (auto [parameter, place] : terms.inputs)
    registers[place] =
        call.isBound(parameter) ? call.getBits(parameter) : kLargeExtent;
  for (size_t next = 0; next < terms.steps.size();) {
    const plan::Step &step = terms.steps[next++];
    if (const auto *each = std::get_if<plan::Compute>(&step)) {
      auto [a, b, c] = each->operands;
      registers[each->result] = compute(each->opcode, each->type, registers[a],
                                        registers[b], registers[c]);
    } else if (const auto *each = std::get_if<plan::Compare>(&step)) {
      registers[each->result] =
          (compare(each->type, registers[each->a], registers[each->b]) &
           each->relations) != 0;
    } else if (const auto *each = std::get_if<plan::Convert>(&step)) {
      registers[each->result] =
          convert(each->from, each->to, registers[each->source]);
    } else if (const auto *each = std::get_if<plan::Copy>(&step)) {
      registers[each->result] = registers[each->source];
    } else if (const auto *each = std::get_if<plan::JumpUnless>(&step)) {
      next = registers[each->condition] ? next : each->target;
    } else {
      registers[std::get<plan::GetProcessors>(step).result] = processors;
    }
  }
}

} // namespace tilec::tuning
