#include "simulator/amd/Waits.h"

#include "simulator/Launch.h"
#include "simulator/Text.h"

#include <algorithm>
#include <utility>

namespace tilec::sim::amd {

void Waits::reset() {
  counters = {};
  loads = {};
  effects.clear();
  isBlocked = false;
}

void Waits::check(Registers registers, std::string_view use,
                  std::optional<Queue> follows) const {
  for (unsigned i = registers.first; i < registers.getEnd(); ++i) {
    const Load &load = loads[i];
    const Counter &counter = get(load.queue);
    if (load.time <= counter.covered || load.queue == follows)
      continue;
    warp.fail(
        formatText("missing s_waitcnt {}({}): {} {} {} before a wait "
                   "covers the load to it",
                   load.queue == Queue::Vector ? "vmcnt" : "lgkmcnt",
                   load.queue == Queue::Scalar ? 0 : counter.issued - load.time,
                   warp.getName(), use, getRegisterName(i)),
        load.pc, "the load is here");
  }
}

void Waits::admit(const Footprint &footprint) {
  for (Registers registers : footprint.reads)
    check(registers, "reads", std::nullopt);
  // A load may follow another to its register if they arrive in order.
  bool isInOrder = footprint.queue != Queue::Scalar;
  for (Registers registers : footprint.writes)
    check(registers, "writes", isInOrder ? footprint.queue : std::nullopt);
  if (footprint.queue)
    issue(*footprint.queue, footprint.writes);
}

void Waits::issue(Queue queue, const std::vector<Registers> &results) {
  Load load{queue, ++get(queue).issued, warp.getPc()};
  for (Registers registers : results)
    std::fill_n(&loads[registers.first], registers.count, load);
  warp.launch.defer(warp.cta.cluster, [this, queue] {
    ++get(queue).completed;
    // A wave that is parked in a spin loop must stay so.
    if (std::exchange(isBlocked, false))
      warp.wake();
  });
}

void Waits::whenCovered(std::function<void()> effect) {
  effects.emplace_back(getIssued(Queue::Vector), std::move(effect));
}

void Waits::await(std::optional<Time> vmcnt, std::optional<Time> lgkmcnt) {
  auto getGoal = [&](Queue queue, std::optional<Time> left) {
    return std::max(get(queue).covered, left ? get(queue).issued - *left : 0);
  };
  // Scalar loads arrive in any order, so only a count of 0 says which have.
  std::array goals{
      getGoal(Queue::Vector, vmcnt), getGoal(Queue::Lds, lgkmcnt),
      getGoal(Queue::Scalar, lgkmcnt == 0 ? lgkmcnt : std::nullopt)};
  isBlocked = !std::ranges::equal(counters, goals, std::greater_equal(),
                                  &Counter::completed);
  if (isBlocked)
    return warp.block([] { return "for its accesses to memory"; });
  for (size_t i = 0; i < goals.size(); ++i)
    counters[i].covered = goals[i];
  Time covered = get(Queue::Vector).covered;
  warp.clock.acquire(kAllLanes, warp.getAgent(kCopyRole), covered);
  warp.clock.acquire(kAllLanes, warp.getAgent(kLdsRole),
                     get(Queue::Lds).covered);
  for (; !effects.empty() && effects.front().first <= covered;
       effects.pop_front())
    effects.front().second();
}

} // namespace tilec::sim::amd
