#include "simulator/Shadow.h"

#include "simulator/Node.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tilec::sim {
namespace {

constexpr size_t kWordBytes = 4;
constexpr uint8_t kWholeWord = 0xf;

bool isSameAgent(const Access &a, const Access &b) {
  return a.agent == b.agent && a.cluster == b.cluster;
}

/// One source statement may store to one place from several threads: the same
/// value from a replicated tile, or any values in a scatter, where one wins.
bool isBenign(const Access &earlier, const Accessor &accessor, Memory memory) {
  const Access &access = accessor.access;
  if (earlier.isWrite && accessor.mayRepeat)
    return true;
  return earlier.isWrite && access.isWrite && !earlier.isAsyncProxy &&
         !access.isAsyncProxy && earlier.cluster == access.cluster &&
         (accessor.isSameValue || memory == Memory::Global) &&
         accessor.cluster->launch.program.isSameSource(earlier.pc, access.pc);
}

} // namespace

bool Accessor::isAfter(const Access &earlier, const Times &times) const {
  Agent leaders = earlier.agent + 1;
  if (earlier.cluster != access.cluster)
    return times.getForeign(earlier.cluster, earlier.agent) >= earlier.time ||
           (earlier.isOrdinary &&
            times.getForeign(earlier.cluster, leaders) >= earlier.time) ||
           cluster->launch.node.hasEnded(earlier, times);
  if (times.get(earlier.agent) >= earlier.time)
    return true;
  if (!earlier.isOrdinary)
    return isInOrder && earlier.agent == access.agent &&
           earlier.time < access.time;
  LaneMask ordered = 0;
  if (earlier.agent == issuer && std::has_single_bit(access.lanes))
    ordered = access.lanes;
  if (times.get(leaders) >= earlier.time)
    ordered |= cluster->getWarp(getWarpOf(earlier.agent)).clock.getLeaders();
  return contains(ordered, earlier.lanes);
}

Shadow::Shadow(Memory memory, size_t bytes)
    : memory(memory),
      cells(alignUp(bytes, kWordBytes) / kWordBytes * sizeof(Cell)) {}

void Shadow::clear() {
  if (nodes.size() > 1)
    std::memset(cells.getData(), 0, cells.getSize());
  nodes.resize(1);
  firstFree = 0;
}

std::optional<Conflict::Kind> Shadow::check(const Access &earlier,
                                            const Accessor &accessor) const {
  const Access &access = accessor.access;
  if (earlier.isMBarrier && earlier.isWrite && !access.isMBarrier &&
      !accessor.endsMBarrier)
    return Conflict::Kind::MBarrier;
  const Launch &launch = accessor.cluster->launch;
  bool isOwn = launch.hasMade(earlier);
  if (!isOwn && accessor.isAfter(earlier, launch.gpu.inherited.seen))
    return std::nullopt;
  if (earlier.isStrong && access.isStrong &&
      (isOwn || (earlier.spansSystem && access.spansSystem)))
    return std::nullopt;
  if (!accessor.isAfter(earlier, accessor.clock->seen) &&
      !isBenign(earlier, accessor, memory))
    return Conflict::Kind::Race;
  if (accessor.isNonCoherent)
    return Conflict::Kind::Stale;
  // A load from global memory has its value before anything is ordered after
  // it; one from shared memory may still be on its way.
  if (access.isAsyncProxy && !earlier.isAsyncProxy &&
      (earlier.isWrite || memory == Memory::Shared) &&
      !(access.isWrite && launch.options.isLenient) &&
      !accessor.isAfter(earlier,
                        accessor.clock->fenced[static_cast<size_t>(memory)]))
    return Conflict::Kind::Unfenced;
  if (access.isMulticast != earlier.isMulticast &&
      !accessor.isAfter(
          earlier,
          accessor.clock->fenced[static_cast<size_t>(Memory::Aliased)]))
    return Conflict::Kind::Aliased;
  return std::nullopt;
}

std::optional<Conflict> Shadow::check(Cell cell,
                                      const Accessor &accessor) const {
  const Access &access = accessor.access;
  uint8_t written = 0;
  for (uint32_t list : {cell.writes, access.isWrite ? cell.reads : 0}) {
    for (; list; list = nodes[list].next) {
      const Access &earlier = nodes[list].access;
      if (uint8_t overlap = earlier.bytes & access.bytes) {
        written |= earlier.isWrite ? overlap : 0;
        if (auto kind = check(earlier, accessor))
          return Conflict{*kind, getFirstLane(overlap), earlier};
      }
    }
  }
  if (memory != Memory::Global && (!access.isWrite || accessor.alsoReads) &&
      written != access.bytes)
    return Conflict{
        Conflict::Kind::Unwritten, getFirstLane(access.bytes & ~written), {}};
  return std::nullopt;
}

uint32_t Shadow::prepend(const Access &access, uint32_t list) {
  Node node{access, list, 0, nodes[list].length + 1};
  ++nodes[list].uses;
  if (!firstFree) {
    nodes.push_back(node);
    return nodes.size() - 1;
  }
  uint32_t index = std::exchange(firstFree, nodes[firstFree].next);
  nodes[index] = node;
  return index;
}

/// Keeps each agent's latest access, so that a word read for ever has a bounded
/// history. Every CTA may read a global word, so there only a few are kept.
uint32_t Shadow::shorten(uint32_t list) {
  uint32_t limit = memory == Memory::Global ? 8 : 128;
  if (nodes[list].length < limit)
    return list;
  std::vector<Access> kept;
  for (; list; list = nodes[list].next) {
    const Access &access = nodes[list].access;
    auto same = std::ranges::find_if(
        kept, [&](const Access &other) { return isSameAgent(access, other); });
    if (kept.size() < limit / 2 &&
        (same == kept.end() || (access.bytes & ~same->bytes)))
      kept.push_back(access);
  }
  for (size_t i = kept.size(); i-- > 0;)
    list = prepend(kept[i], list);
  return list;
}

uint32_t Shadow::add(Access access, uint32_t list, const Accessor &accessor) {
  const Access &head = nodes[list].access;
  if (list && isSameAgent(head, access) && head.bytes == access.bytes &&
      head.isStrong == access.isStrong &&
      head.spansSystem == access.spansSystem &&
      head.isMulticast == access.isMulticast) {
    if (head.time == access.time)
      access.lanes |= head.lanes;
    if (head.time == access.time ||
        accessor.isAfter(head, accessor.clock->seen))
      list = nodes[list].next;
  }
  return prepend(access, shorten(list));
}

uint32_t Shadow::removeBytes(uint32_t list, uint8_t bytes) {
  if (!list || bytes == kWholeWord)
    return 0;
  Node node = nodes[list];
  uint32_t rest = removeBytes(node.next, bytes);
  if (!(node.access.bytes & bytes) && rest == node.next)
    return list;
  node.access.bytes &= ~bytes;
  return node.access.bytes ? prepend(node.access, rest) : rest;
}

Cell Shadow::advance(Cell cell, const Accessor &accessor) {
  const Access &access = accessor.access;
  if (!access.isWrite)
    return {cell.writes, add(access, cell.reads, accessor)};
  // Atomics are not ordered among themselves, so one cannot stand for another.
  if (access.isStrong)
    return {add(access, cell.writes, accessor), cell.reads};
  return {prepend(access, removeBytes(cell.writes, access.bytes)),
          access.bytes == kWholeWord ? 0 : cell.reads};
}

void Shadow::replace(uint32_t before, uint32_t after, uint32_t uses) {
  if (before == after)
    return;
  nodes[after].uses += uses;
  for (; before && (nodes[before].uses -= uses) == 0; uses = 1)
    before =
        std::exchange(nodes[before].next, std::exchange(firstFree, before));
}

std::optional<Conflict> Shadow::record(size_t offset, size_t size,
                                       Accessor &accessor) {
  Accessor::Verdict &last = accessor.last;
  for (size_t end = offset + size; offset < end;) {
    Cell *cell = cells.getData<Cell>() + offset / kWordBytes;
    size_t skipped = offset % kWordBytes;
    size_t count = std::min(kWordBytes - skipped, end - offset);
    uint8_t bytes = ((1U << count) - 1) << skipped;
    if (last.shadow != this || last.before != *cell || last.bytes != bytes) {
      accessor.access.bytes = bytes;
      if (std::optional<Conflict> conflict = check(*cell, accessor)) {
        conflict->offset += offset - skipped;
        return conflict;
      }
      last = {this, bytes, *cell, advance(*cell, accessor)};
    }
    uint32_t words = 0;
    do {
      cell[words++] = last.after;
      offset += count;
    } while (bytes == kWholeWord && offset + kWordBytes <= end &&
             cell[words] == last.before);
    replace(last.before.writes, last.after.writes, words);
    replace(last.before.reads, last.after.reads, words);
  }
  return std::nullopt;
}

} // namespace tilec::sim
