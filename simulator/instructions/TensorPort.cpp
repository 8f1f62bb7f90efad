#include "simulator/instructions/TensorPort.h"

#include "simulator/Text.h"

namespace tilec::sim {

using Kind = TensorQueues::Kind;

TensorQueues &getTensorQueues(Warp &warp) {
  TensorQueues &queues = warp.state.tensorQueues;
  if (!queues.firstAgent) {
    queues.firstAgent = warp.cta.cluster.nextAgent;
    warp.cta.cluster.nextAgent += Kind::Count;
  }
  return queues;
}

bool takeCtaGroup(Decoder &decoder) {
  return decoder.takeOne({"cta_group::1", "cta_group::2"}) == 1;
}

Cta &getPartner(const Warp &warp) {
  std::deque<Cta> &ctas = warp.cta.cluster.ctas;
  if (ctas.size() % 2)
    warp.fail(formatText("a cluster of {} CTAs has no pairs", ctas.size()));
  return ctas[warp.cta.rank ^ 1];
}

TensorPort::TensorPort(Warp &warp, Kind kind,
                       std::initializer_list<Kind> follows)
    : warp(warp) {
  const TensorQueues &queues = getTensorQueues(warp);
  clock.seen = queues.known;
  for (Kind earlier : follows)
    clock.seen.raise(queues.getAgent(earlier), queues.issued[earlier]);
  if (warp.launch.options.isLenient) {
    follow(warp.clock.get(getLaneBit(queues.issuer)).seen);
    for (Kind own : {Kind::Copies, Kind::MmaReads, Kind::MmaWrites})
      if (kind >= Kind::Copies)
        clock.seen.raise(queues.getAgent(own), queues.issued[own]);
  }
  accessor = MemoryPort(warp, kind != Kind::Loads && kind != Kind::MmaReads,
                        warp.getPc(), queues.getAgent(kind),
                        queues.issued[kind], clock)
                 .accessor;
  accessor.access.isTensorCore = true;
}

static std::string describe(const Cta &cta, size_t lane, size_t column) {
  return formatText("lane {}, column {} of the tensor memory of CTA {}", lane,
                    column, cta.getId());
}

static bool isAllocated(const TensorMemory *memory, uint32_t column,
                        uint32_t count) {
  return memory &&
         std::ranges::any_of(memory->allocations, [&](const auto &each) {
           return each.first <= column &&
                  column + count <= each.first + each.second.columns;
         });
}

std::span<uint32_t> TensorPort::access(Cta &cta, uint32_t lane, uint32_t column,
                                       uint32_t count) {
  TensorMemory *memory = cta.tensorMemory.get();
  if (lane >= TensorMemory::kLanes || !isAllocated(memory, column, count))
    warp.fail(formatText("out-of-bounds access by {} to {} columns from {}: "
                         "they are not all allocated",
                         warp.getName(), count, describe(cta, lane, column)));
  size_t first = (size_t{lane} * TensorMemory::kColumns) + column;
  if (auto conflict = memory->shadow.record(sizeof(uint32_t) * first,
                                            sizeof(uint32_t) * count, accessor))
    report(*conflict, cta);
  return std::span(memory->cells).subspan(first, count);
}

void TensorPort::report(const Conflict &conflict, const Cta &cta) const {
  size_t cell = conflict.offset / sizeof(uint32_t);
  std::string place = describe(cta, cell / TensorMemory::kColumns,
                               cell % TensorMemory::kColumns);
  if (conflict.kind == Conflict::Kind::Unwritten)
    warp.fail(formatText(
        "uninitialised tensor memory is read by {}: nothing has written {}",
        warp.getName(), place));
  const Access &earlier = conflict.earlier;
  const char *action = earlier.isWrite ? "write" : "read";
  if (accessor.isAfter(
          earlier,
          warp.clock.get(getLaneBit(warp.state.tensorQueues.issuer)).seen))
    warp.fail(formatText("missing tcgen05.fence::after_thread_sync in {} "
                         "before this access to {}",
                         warp.getName(), place),
              earlier.pc,
              formatText("this {} comes earlier, with no such fence between",
                         action));
  warp.fail(formatText("race on tensor memory in this access by {}: {}",
                       warp.getName(), place),
            earlier.pc,
            formatText("nothing orders it after this {}; an MMA or a copy "
                       "needs a commit, and a load or a store its "
                       "wait and then tcgen05.fence::before_thread_sync",
                       action));
}

} // namespace tilec::sim
