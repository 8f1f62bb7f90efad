#ifndef TILEC_RUNTIME_PLAN_EVALUATOR_H
#define TILEC_RUNTIME_PLAN_EVALUATOR_H

#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/c/Numbers.h"
#include "runtime/plan/LaunchPlan.h"
#include "runtime/support/Interrupt.h"

#include <stdexcept>

namespace tilec::plan {

template <typename T, typename... Others>
concept NoneOf = (!std::is_same_v<T, Others> && ...);

/// A step that does more than compute or jump.
template <typename T>
concept Effect =
    NoneOf<T, Compute, Compare, Convert, Copy, JumpUnless, GetProcessors>;

/// Inlines the arithmetic of 64-bit integers, which is most of a plan.
[[gnu::always_inline, gnu::flatten]] inline uint64_t
evaluate(const Compute &step, const uint64_t *registers) {
  auto [a, b, c] = step.operands;
  auto opcode = static_cast<TcOpcode>(step.opcode);
  if (step.type == ElementType::I64)
    return tcInteger(opcode, tc_i64, registers[a], registers[b]);
  if (step.type == ElementType::U64)
    return tcInteger(opcode, tc_u64, registers[a], registers[b]);
  return compute(step.opcode, step.type, registers[a], registers[b],
                 registers[c]);
}

/// Takes the steps of `plan` on `registers`, which hold its inputs. Each
/// `Effect` goes to `perform`, with the step that holds it.
template <typename Perform>
void evaluate(const LaunchPlan &plan, uint64_t *registers, uint32_t processors,
              const Perform &perform) {
  for (const Step *next = plan.steps.data(), *end = next + plan.steps.size();
       next != end;) {
    const Step &step = *next++;
    if (const auto *each = std::get_if<Compute>(&step)) [[likely]] {
      registers[each->result] = evaluate(*each, registers);
    } else if (const auto *each = std::get_if<Compare>(&step)) {
      registers[each->result] =
          (compare(each->type, registers[each->a], registers[each->b]) &
           each->relations) != 0;
    } else if (const auto *each = std::get_if<Convert>(&step)) {
      registers[each->result] =
          convert(each->from, each->to, registers[each->source]);
    } else if (const auto *each = std::get_if<Copy>(&step)) {
      std::copy_n(&registers[each->source], each->count,
                  &registers[each->result]);
    } else if (const auto *each = std::get_if<JumpUnless>(&step)) {
      if (registers[each->condition])
        continue;
      next = plan.steps.data() + each->target;
      if (next <= &step)
        checkInterrupt();
    } else if (const auto *each = std::get_if<GetProcessors>(&step)) {
      registers[each->result] = processors;
    } else {
      std::visit(
          [&]<typename T>(const T &effect) {
            if constexpr (Effect<T>)
              perform(effect, step);
          },
          step);
    }
  }
}

/// For a plan that only computes.
inline void evaluate(const LaunchPlan &plan, uint64_t *registers,
                     uint32_t processors) {
  evaluate(plan, registers, processors, [](const auto &, const Step &) {
    throw std::logic_error("a plan of numbers has a step with an effect");
  });
}

} // namespace tilec::plan

#endif // TILEC_RUNTIME_PLAN_EVALUATOR_H
