#include "simulator/amd/Port.h"

#include "simulator/amd/Host.h"
#include "simulator/instructions/MemoryOrder.h"

#include <cstring>
#include <utility>

namespace tilec::sim::amd {

static constexpr uint64_t kSectorBytes = 32;

Payload::Payload(const Decoder &decoder) : isHigh(decoder.hasWord("hi")) {
  static const std::map<std::string_view, unsigned> kSizes{
      {"byte", 1},     {"ubyte", 1}, {"sbyte", 1},    {"b8", 1},
      {"u8", 1},       {"i8", 1},    {"short", 2},    {"ushort", 2},
      {"sshort", 2},   {"b16", 2},   {"u16", 2},      {"i16", 2},
      {"dword", 4},    {"b32", 4},   {"dwordx2", 8},  {"b64", 8},
      {"dwordx3", 12}, {"b96", 12},  {"dwordx4", 16}, {"b128", 16}};
  for (std::string_view word : decoder.getWords())
    if (auto found = kSizes.find(word); found != kSizes.end() && !bytes) {
      bytes = found->second;
      isSigned = word[0] == 'i' || word == "sbyte" || word == "sshort";
    }
}

Words Payload::get(Wave &wave, unsigned lane) const {
  Words words{};
  for (unsigned i = 0; i < registers.count; ++i)
    words[i] = wave.getRow(registers, i)[lane] >> (isHigh ? 16 : 0);
  return words;
}

void Payload::set(Wave &wave, unsigned lane, Words words) const {
  if (isSigned)
    words[0] = extendSign(words[0], 8 * bytes);
  for (unsigned i = 0; i < registers.count; ++i)
    wave.getRow(registers, i)[lane] = words[i];
}

Update::Update(const Decoder &decoder, std::string_view operation, Number type)
    : subtracts(operation == "sub"), compares(operation.starts_with("cmp")) {
  using enum Reduction::Kind;
  static const std::map<std::string_view, Reduction::Kind> kKinds{
      {"add", Add},         {"sub", Add},
      {"min", Min},         {"smin", Min},
      {"umin", Min},        {"max", Max},
      {"smax", Max},        {"umax", Max},
      {"and", And},         {"or", Or},
      {"xor", Xor},         {"inc", Inc},
      {"dec", Dec},         {"swap", Exchange},
      {"wrxchg", Exchange}, {"cmpswap", Exchange},
      {"cmpst", Exchange}};
  bool isSigned =
      type.kind == Number::Kind::Signed || operation.starts_with("sm");
  reduction.kind = kKinds.at(operation);
  reduction.type = {type.isFloat() ? Type::Kind::Float
                    : isSigned     ? Type::Kind::Signed
                                   : Type::Kind::Unsigned,
                    type.bits,
                    static_cast<uint8_t>(decoder.hasWord("pk") ? 2 : 1),
                    type.format};
}

uint64_t Update::apply(uint64_t old, uint64_t value, uint64_t expected) const {
  if (compares && old != expected)
    return old;
  return reduction.apply(old, subtracts ? -value : value);
}

Port::Port(Wave &wave, Space space, Role role, Use use, Scope scope)
    : memory(wave.warp, use >= Use::Write), wave(wave), space(space),
      scope(scope), poll(wave.warp) {
  Accessor &accessor = memory.accessor;
  Access &access = accessor.access;
  access.isStrong = scope != Scope::None || use == Use::Guess;
  access.spansSystem = scope == Scope::System || use == Use::Guess;
  accessor.alsoReads = use == Use::Update;
  if (role == Role::Lanes)
    return;
  access.agent = wave.warp.getAgent(role);
  access.time =
      wave.waits.getIssued(role == kLdsRole ? Queue::Lds : Queue::Vector);
  access.isOrdinary = false;
  accessor.isInOrder = true;
}

Location Port::locate(unsigned lane, uint64_t address, size_t size,
                      size_t alignment) {
  memory.laneInStep = lane;
  Location location = memory.locate(space, address, size, alignment);
  // The calls of the host race by design, and must hide no race of the kernel.
  if (wave.host && location.space == Space::Global &&
      wave.host->noteAccess(wave.warp, address)) {
    location.shadow = nullptr;
    return location;
  }
  if (location.space == Space::Global)
    for (uint64_t sector = address / kSectorBytes;
         sector * kSectorBytes < address + size; ++sector)
      if (sectors.empty() || sectors.back() != sector)
        sectors.push_back(sector);
  if (scope != Scope::None &&
      (places.empty() || places.back().data != location.data))
    places.push_back(location);
  return location;
}

/// No atomic has fewer than 32 bits, so LLVM swaps the word round a narrower
/// element. This is the half of such a word that a tensor has, or all of it.
std::pair<uint64_t, size_t> Port::findPartInside(uint64_t address,
                                                 size_t size) const {
  auto isInside = [&](uint64_t start, size_t bytes) {
    const Allocation *allocation = wave.warp.launch.memory.find(start, bytes);
    return allocation && allocation->admits(start, bytes);
  };
  if (size == 4 && space == Space::Generic && memory.accessor.access.isStrong &&
      !isInside(address, size))
    for (uint64_t half : {0, 2})
      if (isInside(address + half, 2))
        return {half, 2};
  return {0, size};
}

void Port::load(unsigned lane, uint64_t address, void *data, size_t size) {
  if (auto [skipped, bytes] = findPartInside(address, size); bytes < size)
    return load(lane, address + skipped,
                static_cast<std::byte *>(data) + skipped, bytes);
  Location location = locate(lane, address, size, 1);
  memory.record(location, size);
  std::memcpy(data, location.data, size);
  if (scope != Scope::None)
    for (size_t i = 0; i < size; ++i)
      poll.add(location, std::to_integer<uint64_t>(location.data[i]));
}

void Port::store(unsigned lane, uint64_t address, const void *data,
                 size_t size) {
  Location location = locate(lane, address, size, 1);
  bool isSame = std::memcmp(location.data, data, size) == 0;
  if (std::exchange(memory.accessor.isSameValue, isSame) != isSame)
    memory.accessor.forget();
  memory.record(location, size);
  std::memcpy(location.data, data, size);
  changed = location;
}

uint64_t Port::update(unsigned lane, uint64_t address, const Update &update,
                      uint64_t value, uint64_t expected) {
  size_t size = update.reduction.type.getBytes();
  auto [skipped, bytes] = update.compares ? findPartInside(address, size)
                                          : std::pair(uint64_t{0}, size);
  Location location = locate(lane, address + skipped, bytes, bytes);
  memory.record(location, bytes);
  uint64_t old = 0;
  std::memcpy(&old, location.data, bytes);
  old <<= 8 * skipped;
  uint64_t result = getLowBits(update.apply(old, value, expected), 8 * size),
           stored = result >> (8 * skipped);
  // The other half must stay as it is.
  if (result != getLowBits(stored, 8 * bytes) << (8 * skipped))
    locate(lane, address, size, size);
  std::memcpy(location.data, &stored, bytes);
  poll.add(location, old + value);
  if (result != old)
    changed = location;
  return old;
}

/// A CTA's waves share a cache, so among them an access needs no fence. What
/// other CTAs have released takes a wait for the access, and `buffer_inv`.
void Port::acquire() {
  Warp &warp = wave.warp;
  MemoryOrder near, far;
  near.acquires = true;
  near.spansGpu = false;
  far.spansSystem = scope == Scope::System;
  for (const Location &place : places) {
    near.acquireFrom(warp, kAllLanes, place);
    if (scope >= Scope::Gpu)
      far.acquireFrom(warp, kAllLanes, place);
  }
  if (scope >= Scope::Gpu)
    wave.waits.whenCovered(
        [&wave = wave, seen = std::exchange(warp.state.observed, {})] {
          wave.observed.join(seen);
        });
}

/// The converse: other CTAs get only what a finished `buffer_wbl2` followed.
void Port::release() {
  MemoryOrder near, far;
  near.releases = true;
  near.spansGpu = false;
  far.spansSystem = scope == Scope::System;
  near.releaseTo(wave.warp, kAllLanes, places);
  if (scope >= Scope::Gpu)
    far.releaseTo(wave.warp, kAllLanes, places);
}

void Port::countSectors() {
  std::ranges::sort(sectors);
  wave.warp.launch.counters[wave.warp.getPc()].globalSectors +=
      std::unique(sectors.begin(), sectors.end()) - sectors.begin();
}

void Port::finish(bool returns) {
  Warp &warp = wave.warp;
  countSectors();
  // Lanes run in step, so each comes after all that the others have done.
  if (memory.accessor.access.isOrdinary)
    warp.clock.synchronize(kAllLanes);
  if (changed)
    noteWrite(warp, *changed);
  if (places.empty())
    return;
  if (returns)
    acquire();
  if (memory.accessor.access.isWrite)
    release();
  if (changed)
    for (const Location &place : places)
      warp.launch.node.notify(place.data);
  else if (returns)
    poll.finish();
}

} // namespace tilec::sim::amd
