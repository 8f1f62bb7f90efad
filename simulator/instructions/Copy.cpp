#include "simulator/Text.h"
#include "simulator/instructions/Decoder.h"
#include "simulator/instructions/Groups.h"
#include "simulator/instructions/MBarrier.h"

#include <cstring>
#include <utility>

/// `cp.async`, by which each thread copies up to 16 bytes to shared memory,
/// and `st.async`, by which it sends as many to any CTA of its cluster.
namespace tilec::sim {
namespace {

Action decodeCopy(Decoder &decoder) {
  bool onlyTakes16 = decoder.takeOne({"ca", "cg"}) == 1;
  bool hasPolicy = decoder.take("L2::cache_hint");
  decoder.takeCacheHints();
  decoder.require(decoder.takeSpace() == Space::Shared &&
                  decoder.takeSpace() == Space::Global);
  Address to = decoder.getAddress(0), from = decoder.getAddress(1);
  uint32_t size = decoder.getLiteral(2);
  decoder.require(size == 16 || (!onlyTakes16 && (size == 4 || size == 8)));

  // The fourth operand is how much to read, or a predicate to read nothing.
  Slot sizes = decoder.makeConstant(size);
  Predicate skips{decoder.makeConstant(0)};
  if (decoder.getOperandCount() > 3U + hasPolicy) {
    const Operand &operand = decoder.getOperand(3);
    if (operand.kind == Operand::Kind::Register && !operand.bytes)
      skips = decoder.getPredicate(3);
    else
      sizes = decoder.getSource(3);
  }
  return [=](Warp &warp, LaneMask lanes) {
    Time time = warp.state.copies.issue(lanes);
    MemoryPort reader(warp, false), writer(warp, true);
    for (MemoryPort *port : {&reader, &writer}) {
      Access &access = port->accessor.access;
      access.agent = warp.getAgent(Role::Copies);
      access.time = time;
      access.isOrdinary = false;
    }
    for (unsigned lane : EachLane(lanes)) {
      reader.setLanes(getLaneBit(lane));
      writer.setLanes(getLaneBit(lane));
      uint32_t valid =
          warp.read(skips) & getLaneBit(lane) ? 0 : warp[sizes][lane];
      if (valid > size)
        warp.fail(formatText("{} reads {} bytes for a copy of {}",
                             warp.getName(), valid, size));
      std::array<std::byte, 16> bytes{};
      if (valid) {
        Location source =
            reader.locate(Space::Global, from.get(warp, lane), valid, size);
        reader.record(source, valid);
        reader.noteTraffic(source, lane);
        std::memcpy(bytes.data(), source.data, valid);
      }
      Location target =
          writer.locate(Space::Shared, to.get(warp, lane), size, size);
      writer.accessor.isSameValue =
          std::memcmp(target.data, bytes.data(), size) == 0;
      writer.record(target, size);
      writer.noteTraffic(target, lane);
      std::memcpy(target.data, bytes.data(), size);
    }
    reader.countTraffic(size);
    writer.countTraffic(size);
  };
}

/// Arrives when the lane's copies so far are complete.
Action decodeArrive(Decoder &decoder) {
  bool isCounted = decoder.take("noinc");
  Space space = decoder.takeSpace();
  decoder.takeType();
  Address address = decoder.getAddress(0);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, false);
    std::vector<Location> locations;
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      MBarrierUse use(port, space, address.get(warp, lane));
      use.barrier.pending += !isCounted;
      locations.push_back(use.location);
    }
    // The arrival vouches for the copies, and not for ordinary stores.
    Clock clock = warp.clock.get(lanes);
    clock.seen.raise(warp.getAgent(Role::Copies),
                     warp.state.copies.issue(lanes));
    warp.launch.defer(warp.cta.cluster, [=, &warp, pc = warp.getPc()] {
      MemoryPort later(warp, false, pc, warp.getAgent(Role::Copies), 0, clock);
      const MBarrier *released = nullptr;
      for (const Location &location : locations) {
        MBarrierUse use(later, location, findMBarrier(later, location));
        if (std::exchange(released, &use.barrier) != &use.barrier)
          use.barrier.gathered.join(clock);
        use.arrive(1);
      }
    });
  };
}

Action decodeSend(Decoder &decoder) {
  decoder.take("weak");
  decoder.require(decoder.takeSpace() == Space::SharedCluster &&
                  decoder.take("mbarrier::complete_tx::bytes"));
  unsigned length = decoder.takeVectorLength();
  Type type = decoder.takeType();
  size_t wordBytes = type.getBytes(), size = length * wordBytes;
  decoder.require(wordBytes >= 4 && size <= 16);
  Address to = decoder.getAddress(0), counter = decoder.getAddress(2);
  std::vector<Slot> sources = decoder.getSources(1, type, length);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      MemoryPort port(warp, false);
      port.setLanes(getLaneBit(lane));
      Location target =
          port.locate(Space::SharedCluster, to.get(warp, lane), size, size);
      MBarrierUse use(port, Space::SharedCluster, counter.get(warp, lane));
      if (use.location.cta != target.cta)
        warp.fail(
            formatText("a store to {} cannot complete on an mbarrier at {}",
                       describe(target), describe(use.location)));
      std::array<std::byte, 16> bytes{};
      for (unsigned i = 0; i < length; ++i)
        std::memcpy(&bytes[i * wordBytes], &warp[sources[i]][lane], wordBytes);
      Clock clock;
      warp.clock.release(warp.widen(getLaneBit(lane)), clock);
      warp.launch.defer(warp.cta.cluster, [=, &warp, pc = warp.getPc(),
                                           place = use.location] {
        MemoryPort signaller(warp, false, pc, 0, 0, clock);
        MBarrier &barrier = findMBarrier(signaller, place);
        MemoryPort writer(warp, true, pc, barrier.agent, barrier.time, clock);
        writer.accessor.access.isAsyncProxy = false;
        writer.record(target, size);
        std::memcpy(target.data, bytes.data(), size);
        barrier.gathered.join(clock);
        MBarrierUse(signaller, place, barrier)
            .addBytes(-static_cast<int64_t>(size));
      });
    }
  };
}

void commit(Warp &warp, LaneMask lanes) {
  commitAndDefer(warp, warp.state.copies, lanes);
}

Action decodeWait(Decoder &decoder) {
  return [keep = decoder.getLiteral(0)](Warp &warp, LaneMask lanes) {
    awaitGroups(warp, warp.state.copies, lanes, keep, {Role::Copies});
  };
}

void waitForAll(Warp &warp, LaneMask lanes) {
  warp.state.copies.commit(lanes);
  awaitGroups(warp, warp.state.copies, lanes, 0, {Role::Copies});
}

} // namespace

void addCopyInstructions(InstructionTable &table) {
  table["cp.async"] = decodeCopy;
  table["cp.async.mbarrier.arrive"] = decodeArrive;
  table["cp.async.commit_group"] = [](Decoder &) -> Action { return commit; };
  table["st.async"] = decodeSend;
  table["cp.async.wait_group"] = decodeWait;
  table["cp.async.wait_all"] = [](Decoder &) -> Action { return waitForAll; };
}

} // namespace tilec::sim
