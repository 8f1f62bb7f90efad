#include "simulator/Poll.h"
#include "simulator/instructions/MemoryOrder.h"
#include "simulator/instructions/Reduction.h"

#include <cstring>

/// Loads, stores and atomics.
namespace tilec::sim {
namespace {

constexpr size_t kLargestVector = 32;

uint64_t loadBytes(const std::byte *place, size_t size) {
  auto load = [&]<typename T>(T value) {
    std::memcpy(&value, place, sizeof(T));
    return value;
  };
  return size == 4   ? load(uint32_t{})
         : size == 2 ? load(uint16_t{})
         : size == 8 ? load(uint64_t{})
                     : load(uint8_t{});
}

void storeBytes(std::byte *place, size_t size, uint64_t value) {
  auto store = [&]<typename T>(T) { std::memcpy(place, &value, sizeof(T)); };
  size == 4   ? store(uint32_t{})
  : size == 2 ? store(uint16_t{})
  : size == 8 ? store(uint64_t{})
              : store(uint8_t{});
}

/// What loads, stores and atomics have in common.
struct Form {
  Form(Decoder &decoder, size_t addressOperand)
      : order(decoder), space(decoder.takeSpace()),
        length(decoder.takeVectorLength()), type(decoder.takeType()),
        address(decoder.getAddress(addressOperand)) {
    decoder.takeCacheHints();
    decoder.require(!type.isPredicate() && getBytes() <= kLargestVector);
  }

  size_t getBytes() const { return size_t{length} * type.getBytes(); }

  Location access(MemoryPort &port, uint64_t at, LaneMask lanes) const {
    port.setLanes(lanes);
    Location location = port.locate(space, at, getBytes(), getBytes());
    port.record(location, getBytes());
    port.noteTraffic(location, getFirstLane(lanes));
    return location;
  }

  MemoryOrder order;
  Space space;
  unsigned length;
  Type type;
  Address address;
};

Action decodeLoad(Decoder &decoder) {
  bool isNonCoherent = decoder.take("nc");
  Form form(decoder, 1);
  std::vector<Slot> results = decoder.getResults(0, form.length);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, false);
    port.accessor.access.isStrong = form.order.isStrong;
    port.accessor.access.spansSystem = form.order.spansSystem;
    port.accessor.isNonCoherent = isNonCoherent;
    Poll poll(warp);
    size_t size = form.type.getBytes();
    while (lanes) {
      // Neighbours that read one place make one access.
      uint64_t address = form.address.get(warp, getFirstLane(lanes));
      LaneMask group = lanes & -lanes;
      bool isPrivate =
          form.space == Space::Local ||
          (form.space == Space::Param && (address & kCallParameter)) ||
          (form.space == Space::Generic &&
           getSpaceOfGeneric(address) == Space::Local);
      for (unsigned lane : EachLane(lanes & ~group)) {
        if (isPrivate || form.address.get(warp, lane) != address)
          break;
        group |= getLaneBit(lane);
      }
      lanes &= ~group;

      Location location = form.access(port, address, group);
      for (unsigned i = 0; i < form.length; ++i) {
        uint64_t value =
            form.type.extend(loadBytes(location.data + i * size, size));
        Lanes &result = warp.getResult(results[i]);
        for (unsigned lane : EachLane(group))
          result[lane] = value;
      }
      if (form.order.isStrong) {
        form.order.acquireFrom(warp, group, location);
        poll.add(location, loadBytes(location.data, size));
      }
    }
    port.countTraffic(form.getBytes());
    if (form.order.isStrong)
      poll.finish();
  };
}

Action decodeStore(Decoder &decoder) {
  Form form(decoder, 0);
  std::vector<Slot> sources = decoder.getSources(1, form.type, form.length);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, true);
    port.accessor.access.isStrong = form.order.isStrong;
    port.accessor.access.spansSystem = form.order.spansSystem;
    std::vector<Location> flags;
    size_t size = form.type.getBytes(), total = form.getBytes();
    Location location;
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      location =
          port.locate(form.space, form.address.get(warp, lane), total, total);
      port.accessor.isSameValue = true;
      for (unsigned i = 0; i < form.length; ++i) {
        std::byte *place = location.data + i * size;
        uint64_t value = getLowBits(warp[sources[i]][lane], 8 * size);
        port.accessor.isSameValue &= loadBytes(place, size) == value;
        storeBytes(place, size, value);
      }
      port.record(location, total);
      port.noteTraffic(location, lane);
      if (form.order.isStrong) {
        flags.push_back(location);
        warp.launch.node.notify(location.data);
      }
    }
    port.countTraffic(total);
    noteWrite(warp, location);
    if (form.order.isStrong)
      form.order.releaseTo(warp, lanes, flags);
  };
}

/// `atom` and `red`.
Action decodeAtomic(Decoder &decoder) {
  bool hasResult = decoder.getName() == "atom";
  bool compares = hasResult && decoder.take("cas");
  Reduction reduction{Reduction::Kind::Exchange, {}};
  if (!compares)
    reduction = takeReduction(decoder);
  Form form(decoder, hasResult);
  reduction.type = form.type;
  std::vector<Slot> results = hasResult ? decoder.getResults(0, form.length)
                                        : std::vector<Slot>(form.length);
  std::vector<Slot> values =
      decoder.getSources(1 + hasResult + compares, form.type, form.length);
  Slot expected = compares ? decoder.getSource(2) : 0;
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, true);
    port.accessor.access.isStrong = port.accessor.alsoReads = true;
    port.accessor.access.spansSystem = form.order.spansSystem;
    std::vector<Location> locations;
    Poll poll(warp);
    bool hasChanged = false;
    size_t size = form.type.getBytes();
    for (unsigned lane : EachLane(lanes)) {
      Location location =
          form.access(port, form.address.get(warp, lane), getLaneBit(lane));
      Reduction exact = reduction;
      exact.flushes = form.type.format == kF32 && !location.cta;
      for (unsigned i = 0; i < form.length; ++i) {
        std::byte *place = location.data + i * size;
        uint64_t old = loadBytes(place, size), value = warp[values[i]][lane];
        if (!compares || old == getLowBits(warp[expected][lane], 8 * size))
          exact.update(place, value);
        hasChanged |= old != loadBytes(place, size);
        warp.getResult(results[i])[lane] = form.type.extend(old);
        poll.add(location, old + form.type.extend(value));
      }
      if (hasResult)
        form.order.acquireFrom(warp, getLaneBit(lane), location);
      locations.push_back(location);
    }
    port.countTraffic(form.getBytes());
    if (hasChanged)
      noteWrite(warp, locations.back());
    form.order.releaseTo(warp, lanes, locations);
    if (hasChanged)
      for (const Location &location : locations)
        warp.launch.node.notify(location.data);
    else if (hasResult)
      poll.finish();
  };
}

Action decodePrefetch(Decoder &decoder) {
  decoder.takeSpace();
  decoder.takeAny({"L1", "L2", "tensormap"});
  decoder.takeCacheHints();
  return doNothing;
}

/// No instruction looks at a cache policy, so its value does not matter.
Action decodePolicy(Decoder &decoder) {
  decoder.takeCacheHints();
  decoder.takeType();
  return doNothing;
}

} // namespace

void addMemoryInstructions(InstructionTable &table) {
  table["ld"] = table["ldu"] = decodeLoad;
  table["st"] = decodeStore;
  table["atom"] = table["red"] = decodeAtomic;
  table["fence"] = table["membar"] = decodeFence;
  table["prefetch"] = table["prefetchu"] = decodePrefetch;
  table["createpolicy.fractional"] = decodePolicy;
}

} // namespace tilec::sim
