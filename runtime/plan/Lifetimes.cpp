// Plans come from structured code. So a register is needed from the first step
// that sets it to the last that reads it, and to the end of any loop that reads
// it but was entered with it.

#include "runtime/plan/Lifetimes.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tilec::plan {
namespace {

class Lifetimes {
public:
  explicit Lifetimes(const LaunchPlan &plan) {
    // A loop may copy a tensor to a register that an earlier step reads.
    for (size_t known = -1; std::exchange(known, spans.size()) != spans.size();)
      for (now = 0; now < plan.steps.size(); ++now)
        std::visit([&](const auto &step) { note(step); }, plan.steps[now]);
  }

  std::vector<Register> findLive(size_t step, Register except) const {
    std::vector<Register> live;
    for (const auto &[holder, span] : spans)
      if (holder != except && span.first <= step && step <= span.last)
        live.push_back(holder);
    return live;
  }

private:
  struct Span {
    size_t first, last;
  };

  void touch(Register holder) {
    if (auto found = owners.find(holder); found != owners.end())
      holder = found->second;
    if (auto found = spans.find(holder); found != spans.end())
      found->second = {std::min(found->second.first, now),
                       std::max(found->second.last, now)};
  }

  void note(const Scratch &step) {
    spans.try_emplace(step.result, Span{now, now});
  }

  void note(const Copy &step) {
    if (spans.contains(step.source))
      spans.try_emplace(step.result, Span{now, now});
    touch(step.source);
    touch(step.result);
  }

  /// Has the uses of `derived` count as those of the tensor in `source`.
  void derive(Register derived, Register source) {
    if (auto found = owners.find(source); found != owners.end())
      owners[derived] = found->second;
    else if (spans.contains(source))
      owners[derived] = source;
  }

  /// A view's address is its source's plus an offset.
  void note(const Compute &step) {
    if (step.opcode == Opcode::Add)
      derive(step.result, step.operands[0]);
  }

  void note(const MakeTensorMap &step) {
    derive(step.result, step.address);
    touch(step.address);
  }

  void note(const ZeroScratch &step) { touch(step.address); }

  void note(const Launch &step) {
    for (Register parameter : step.parameters)
      touch(parameter);
  }

  void note(const JumpUnless &step) {
    if (step.target > now)
      return;
    for (auto &[holder, span] : spans)
      if (span.first < step.target && span.last >= step.target)
        span.last = std::max(span.last, now);
  }

  /// No other step reaches a scratch tensor's memory.
  void note(const auto &) {}

  size_t now = 0;
  /// Of the registers that may hold a scratch tensor's address.
  std::map<Register, Span> spans;
  /// The scratch tensor that each view and tensor map reaches.
  std::map<Register, Register> owners;
};

} // namespace

std::vector<std::vector<Register>> findKeptScratch(const LaunchPlan &plan) {
  Lifetimes lifetimes(plan);
  std::vector<std::vector<Register>> kept(plan.steps.size());
  for (size_t i = 0; i < kept.size(); ++i)
    if (const auto *scratch = std::get_if<Scratch>(&plan.steps[i]))
      kept[i] = lifetimes.findLive(i, scratch->result);
  return kept;
}

} // namespace tilec::plan
