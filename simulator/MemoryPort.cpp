#include "simulator/MemoryPort.h"

#include "simulator/Node.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>

namespace tilec::sim {
namespace {

constexpr size_t kSectorBytes = 32;
constexpr size_t kBankBytes = 4;
constexpr size_t kBanks = 32;

const char *getName(Space space) {
  switch (space) {
  case Space::Param:
    return "parameter";
  case Space::Local:
    return "local";
  case Space::Const:
    return "constant";
  case Space::Global:
    return "global";
  default:
    return "shared";
  }
}

/// The different values of `addresses >> shift` among `lanes`, put in `units`.
std::span<uint64_t> findUnits(const Lanes &addresses, LaneMask lanes,
                              unsigned shift, Lanes &units) {
  size_t count = 0;
  for (unsigned lane : EachLane(lanes))
    units[count++] = addresses[lane] >> shift;
  auto end = units.begin() + count;
  if (!std::is_sorted(units.begin(), end))
    std::sort(units.begin(), end);
  return {units.begin(), std::unique(units.begin(), end)};
}

/// Shared memory serves 128 bytes a pass: a whole warp's words, or the 16-byte
/// vectors of 8 lanes. Different addresses in one bank take further passes.
uint64_t countBankConflicts(const Lanes &addresses, LaneMask lanes,
                            size_t size) {
  size = std::max(size, kBankBytes);
  unsigned width = kBanks * kBankBytes / size;
  unsigned shift = std::countr_zero(size);
  uint64_t conflicts = 0;
  for (unsigned first = 0; first < kWarpSize; first += width) {
    LaneMask pass = lanes & (getLowBits(kAllLanes, width) << first);
    uint32_t banks = 0;
    for (unsigned lane : EachLane(pass))
      banks |= 1U << ((addresses[lane] >> shift) & (width - 1));
    if (std::popcount(banks) == std::popcount(pass))
      continue;
    Lanes units;
    std::array<uint8_t, kBanks> depths{};
    for (uint64_t unit : findUnits(addresses, pass, shift, units))
      ++depths[unit & (width - 1)];
    conflicts += std::ranges::max(depths) - 1;
  }
  return conflicts;
}

} // namespace

std::string describe(const Location &location) {
  if (location.cta)
    return formatText(
        "shared address {:#x} of CTA {}",
        location.offset +
            location.cta->cluster.launch.program.architecture.sharedStart,
        location.cta->getId());
  return formatText("{} address {:#x}", getName(location.space),
                    location.address);
}

MemoryPort::MemoryPort(Warp &warp, bool isWrite)
    : MemoryPort(warp, isWrite, warp.getPc(), warp.getAgent(Role::Lanes),
                 warp.clock.getNow(), warp.clock.get(kAllLanes)) {
  accessor.access.isOrdinary = true;
  accessor.access.isAsyncProxy = false;
  accessor.issuer = accessor.access.agent;
}

MemoryPort::MemoryPort(Warp &warp, bool isWrite, uint32_t pc, Agent agent,
                       Time time, const Clock &atIssue)
    : warp(warp) {
  accessor.access = {warp.cta.cluster.id, time, pc, kAllLanes,
                     static_cast<uint16_t>(agent)};
  accessor.access.isWrite = isWrite;
  accessor.access.isAsyncProxy = true;
  accessor.clock = &atIssue;
  accessor.cluster = &warp.cta.cluster;
}

void MemoryPort::fail(std::string_view message) const {
  throw Error(warp.launch.describe(accessor.access.pc, "error", message));
}

void MemoryPort::failAccess(std::string_view fault, size_t size, Space space,
                            std::string_view cause) const {
  fail(formatText("{} {}, of {} bytes of {} memory: {}", fault,
                  warp.launch.describe(accessor.access, laneInStep), size,
                  getName(space), cause));
}

Location MemoryPort::locateShared(Space space, uint64_t address,
                                  size_t size) const {
  Cta *cta = &warp.cta;
  address = static_cast<uint32_t>(address);
  uint64_t rank = address >> kSharedOffsetBits;
  if (rank != cta->rank && (space == Space::SharedCluster || rank)) {
    if (space == Space::Shared || rank >= cta->cluster.ctas.size())
      failAccess("out-of-bounds", size, space,
                 formatText("{:#x} is not in this {}", address,
                            space == Space::Shared ? "CTA" : "cluster"));
    cta = &cta->cluster.ctas[rank];
  }
  uint64_t offset = getLowBits(address, kSharedOffsetBits);
  uint64_t start = warp.program.architecture.sharedStart;
  uint64_t end = start + cta->shared.getSize();
  if (offset < start || offset + size > end)
    failAccess("out-of-bounds", size, space,
               formatText("the address is {:#x}, and the CTA has {:#x} to "
                          "{:#x}",
                          offset, start, end));
  offset -= start;
  return {cta->shared.getData() + offset,
          &cta->shadow,
          offset,
          cta,
          space,
          address};
}

Location MemoryPort::locateGlobal(uint64_t address, size_t size) const {
  GlobalMemory &memory = warp.launch.memory;
  Allocation *allocation = memory.find(address, size);
  if (!allocation || !allocation->admits(address, size))
    failAccess("out-of-bounds", size, Space::Global, memory.describe(address));
  if (!allocation->shadow)
    allocation->shadow.emplace(Memory::Global, allocation->data.getSize());
  uint64_t offset = address - allocation->address;
  return {allocation->data.getData() + offset,
          &*allocation->shadow,
          offset,
          nullptr,
          Space::Global,
          address};
}

Location MemoryPort::locate(Space space, uint64_t address, size_t size,
                            size_t alignment) const {
  if (space == Space::Generic) {
    space = getSpaceOfGeneric(address);
    address -= getWindow(space);
  }
  if (address & (alignment - 1))
    failAccess("misaligned", size, space,
               formatText("{:#x} is not a multiple of {}", address, alignment));
  if (space == Space::Global)
    return locateGlobal(address, size);
  if (space == Space::Shared || space == Space::SharedCluster)
    return locateShared(space, address, size);

  if (space == Space::Param && (address & kCallParameter)) {
    space = Space::Local;
    address -= kCallParameter;
  }
  std::span<std::byte> bytes =
      space == Space::Param ? warp.launch.parameters : warp.launch.constants;
  if (space == Space::Local)
    bytes = {warp.getLocalMemory(
                 laneInStep.value_or(getFirstLane(accessor.access.lanes))),
             warp.program.kernel.localBytes};
  else if (accessor.access.isWrite)
    failAccess("illegal", size, space, "it is read-only");
  if (address > bytes.size() || size > bytes.size() - address)
    failAccess("out-of-bounds", size, space,
               formatText("the address is {:#x}, and there are {} bytes",
                          address, bytes.size()));
  return {bytes.data() + address, nullptr, address, nullptr, space, address};
}

void MemoryPort::record(const Location &location, size_t size) {
  if (!location.shadow)
    return;
  const Access &access = accessor.access;
  Launch &launch = warp.launch;
  if (Cta *cta = location.cta) {
    if (!cta->liveWarps)
      throw Error(launch.describe(access.pc, "error",
                                  formatText("{} reaches {}, which has exited",
                                             launch.describe(access),
                                             describe(location))) +
                  "\n" + launch.describe(cta->exitPc, "note", "it exits here"));
    if (cta != &warp.cta || access.isAsyncProxy) {
      if (access.agent >= cta->visitors.size())
        cta->visitors.resize(access.agent + 1);
      if (access.time >= cta->visitors[access.agent].time)
        cta->visitors[access.agent] = access;
    }
  } else if (launch.shape.overlapsPrevious &&
             !accessor.clock->seen.get(kPreviousGrid)) {
    fail(formatText("{} reaches global memory before griddepcontrol.wait, so "
                    "it races with the launch before",
                    launch.describe(access)));
  }
  // How often a flag is polled is chance.
  if (launch.node.isShared() && !location.cta && !access.isMulticast &&
      (!access.isStrong || access.isWrite))
    launch.node.countLinkBytes(launch.gpu, location.address, size,
                               access.isWrite);
  auto conflict = location.shadow->record(location.offset, size, accessor);
  if (conflict && conflict->kind == Conflict::Kind::Race && !location.cta &&
      conflict->earlier.isWrite && accessor.isSameValue &&
      launch.options.warnOfRepeat) {
    launch.options.warnOfRepeat([&] {
      return launch.describe(access.pc, "warning",
                             "work items race, but to store the same value: " +
                                 launch.memory.describe(location.address));
    });
    accessor.mayRepeat = true;
    conflict = location.shadow->record(location.offset, size, accessor);
    accessor.mayRepeat = false;
  }
  if (conflict)
    report(*conflict, location);
}

std::vector<Location> MemoryPort::accessCopies(uint64_t multicastAddress,
                                               size_t size) {
  uint64_t address = multicastAddress - kMulticastOffset;
  const Allocation *allocation = warp.launch.memory.find(address, size);
  if (!allocation || !allocation->ranks)
    failAccess("illegal", size, Space::Global,
               formatText("{:#x} is no multicast address", multicastAddress));
  std::vector<Location> copies;
  for (size_t rank = 0; rank < allocation->ranks; ++rank) {
    copies.push_back(locate(
        Space::Global, address + rank * allocation->rankBytes, size, size));
    record(copies.back(), size);
  }
  warp.launch.node.countMulticastBytes(warp.launch.gpu, size,
                                       accessor.access.isWrite);
  return copies;
}

void MemoryPort::report(const Conflict &conflict,
                        const Location &location) const {
  const Launch &launch = warp.launch;
  const Access &access = accessor.access;
  Location exact = location;
  exact.offset = conflict.offset;
  exact.address += conflict.offset - location.offset;
  std::string place =
      location.cta ? describe(exact) : launch.memory.describe(exact.address);
  std::string actor = launch.describe(access, laneInStep);
  std::string message, note;
  if (conflict.kind != Conflict::Kind::Unwritten)
    note = "the " + launch.describe(conflict.earlier);
  switch (conflict.kind) {
  case Conflict::Kind::Unwritten:
    fail(formatText(
        "uninitialised shared memory in this {}: nothing has written {}", actor,
        place));
  case Conflict::Kind::MBarrier:
    message =
        formatText("an mbarrier is in the way of this {}: {}", actor, place);
    note = "made here, and not ended by mbarrier.inval";
    break;
  case Conflict::Kind::Stale:
    message = formatText("non-coherent {} may miss a write of this launch: {}",
                         actor, place);
    break;
  case Conflict::Kind::Unfenced:
  case Conflict::Kind::Aliased:
    message =
        formatText("missing fence.proxy.{} before this {}: {}",
                   conflict.kind == Conflict::Kind::Aliased ? "alias" : "async",
                   actor, place);
    note += " comes earlier, with no proxy fence between";
    break;
  case Conflict::Kind::Race: {
    auto getCta = [&](const Access &made) {
      return std::pair(made.cluster,
                       getWarpOf(made.agent) / launch.getWarpsPerCta());
    };
    bool isBetweenItems =
        !location.cta && getCta(access) != getCta(conflict.earlier);
    message = formatText("{} on {} memory in this {}: {}",
                         !launch.hasMade(conflict.earlier) ? "ranks race"
                         : isBetweenItems                  ? "work items race"
                                                           : "race",
                         getName(location.space), actor, place);
    note = "nothing orders it after this " + launch.describe(conflict.earlier);
    if (isBetweenItems)
      note += "; work items may communicate only through atomics and signals";
  }
  }
  throw Error(launch.describe(access.pc, "error", message) + "\n" +
              launch.node.findLaunch(conflict.earlier)
                  .describe(conflict.earlier.pc, "note", note));
}

void MemoryPort::countTraffic(size_t size) {
  Counters &counters = warp.launch.counters[accessor.access.pc];
  Lanes units;
  if (globalLanes)
    counters.globalSectors +=
        findUnits(addresses, globalLanes, std::countr_zero(kSectorBytes), units)
            .size();
  if (sharedLanes)
    counters.bankConflicts += countBankConflicts(addresses, sharedLanes, size);
  sharedLanes = globalLanes = 0;
}

void MemoryPort::countSectors(uint64_t address, size_t size) {
  warp.launch.counters[accessor.access.pc].globalSectors +=
      alignUp(address + size, kSectorBytes) / kSectorBytes -
      address / kSectorBytes;
}

} // namespace tilec::sim
