#include "simulator/instructions/MBarrier.h"

#include "simulator/Text.h"
#include "simulator/instructions/MemoryOrder.h"

#include <cstdlib>

namespace tilec::sim {
namespace {

Location locate(const MemoryPort &port, Space space, uint64_t address) {
  Location location =
      port.locate(space, address, kMBarrierBytes, kMBarrierBytes);
  if (!location.cta)
    port.fail(formatText("an mbarrier must be in shared memory, not at {}",
                         describe(location)));
  return location;
}

void requireOwn(const MemoryPort &port, const Location &location) {
  if (location.cta != &port.warp.cta)
    port.fail(formatText("{} can only arrive on an mbarrier of another CTA, "
                         "with no result: {}",
                         port.warp.getName(), describe(location)));
}

void forgetWait(MBarrier &barrier, const Warp &warp) {
  std::erase_if(barrier.waiters, [&](const MBarrier::Waiter &waiter) {
    return waiter.warp == &warp;
  });
}

/// A thread's own part in a phase comes after its waits, even if relaxed.
void update(const MBarrierUse &use) {
  if (use.port.accessor.access.isOrdinary)
    forgetWait(use.barrier, use.port.warp);
  use.location.cta->update(use.barrier);
}

struct Form {
  Form(Decoder &decoder, size_t addressOperand)
      : order(MemoryOrder::takeForBarrier(decoder)), space(decoder.takeSpace()),
        address(decoder.getAddress(addressOperand)) {
    decoder.require(decoder.take("b64"));
  }

  MemoryOrder order;
  Space space;
  Address address;
};

Action decodeInit(Decoder &decoder) {
  Form form(decoder, 0);
  Slot counts = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, true);
    port.accessor.access.isMBarrier = true;
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      Location location =
          locate(port, form.space, form.address.get(warp, lane));
      requireOwn(port, location);
      uint32_t count = warp[counts][lane];
      if (!count || count >= MBarrier::kLimit)
        warp.fail(formatText("an mbarrier cannot expect {} arrivals", count));
      port.record(location, kMBarrierBytes);

      MBarrier &barrier = warp.cta.mbarriers[location.offset];
      if (!barrier.agent)
        barrier.agent = warp.cta.cluster.nextAgent++;
      barrier.isValid = true;
      barrier.isFenced = false;
      barrier.init = port.accessor.access;
      barrier.expected = barrier.pending = count;
      barrier.bytes = 0;
      barrier.phase = 0;
      barrier.gathered.clear();
      barrier.completed.clear();
      barrier.waiters.clear();
    }
  };
}

Action decodeInvalidate(Decoder &decoder) {
  Form form(decoder, 0);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, true);
    port.accessor.endsMBarrier = true;
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      Location location =
          locate(port, form.space, form.address.get(warp, lane));
      requireOwn(port, location);
      findMBarrier(port, location).isValid = false;
      port.record(location, kMBarrierBytes);
    }
  };
}

/// `expect_tx` and `complete_tx`.
template <int sign>
Action decodeTransaction(Decoder &decoder) {
  Form form(decoder, 0);
  Slot bytes = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, false);
    for (unsigned lane : EachLane(lanes)) {
      port.setLanes(getLaneBit(lane));
      MBarrierUse(port, form.space, form.address.get(warp, lane))
          .addBytes(sign * int64_t{static_cast<uint32_t>(warp[bytes][lane])});
    }
  };
}

template <bool drops>
Action decodeArrive(Decoder &decoder) {
  bool expectsBytes = decoder.take("expect_tx");
  decoder.take("noComplete");
  Form form(decoder, 1);
  Slot result = decoder.getResult(0);
  Slot amounts = decoder.getOperandCount() > 2 ? decoder.getSource(2)
                                               : decoder.makeConstant(1);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, false);
    std::vector<MBarrierUse> uses;
    for (unsigned lane : EachLane(lanes)) {
      uint64_t address = form.address.get(warp, lane);
      port.setLanes(getLaneBit(lane));
      uses.emplace_back(port, form.space, address);
      if (result)
        requireOwn(port, uses.back().location);
    }
    // The release comes after the accesses above, so that it covers them.
    const MBarrier *released = nullptr;
    auto use = uses.begin();
    for (unsigned lane : EachLane(lanes)) {
      MBarrier &barrier = use->barrier;
      if (released != &barrier)
        form.order.release(warp, lanes, barrier.gathered);
      released = &barrier;
      uint32_t amount = warp[amounts][lane];
      uint32_t count = expectsBytes ? 1 : amount;
      warp.getResult(result)[lane] = barrier.phase;
      if (expectsBytes)
        use->addBytes(amount);
      if (drops)
        barrier.expected -= count;
      (use++)->arrive(count);
    }
  };
}

/// `test_wait` and `try_wait`. A state is the number of the phase it was
/// taken in, so its low bit is a parity too.
Action decodeWait(Decoder &decoder) {
  decoder.take("parity");
  Form form(decoder, 1);
  Slot result = decoder.getResult(0), parities = decoder.getSource(2);
  return [=](Warp &warp, LaneMask lanes) {
    MemoryPort port(warp, false);
    Warp::Reason reason;
    while (lanes) {
      auto getRequest = [&](unsigned lane) {
        return std::pair(form.address.get(warp, lane),
                         warp[parities][lane] & 1);
      };
      auto [address, parity] = getRequest(getFirstLane(lanes));
      LaneMask group = 0;
      for (unsigned lane : EachLane(lanes))
        if (getRequest(lane) == std::pair(address, parity))
          group |= getLaneBit(lane);
      lanes &= ~group;

      port.setLanes(group);
      MBarrierUse use(port, form.space, address);
      requireOwn(port, use.location);
      MBarrier &barrier = use.barrier;
      bool hasPassed = (barrier.phase & 1) != parity;
      warp.writePredicate(result, hasPassed ? kAllLanes : 0, group);
      if (hasPassed) {
        form.order.acquire(warp, group, barrier.completed);
        forgetWait(barrier, warp);
        barrier.waiters.push_back({&warp, warp.getPc(), warp.clock.getNow(),
                                   warp.state.copies.getLatest()});
        continue;
      }
      reason = [&barrier, offset = use.location.offset] {
        return formatText("for phase {} of the mbarrier at {:#x}, which "
                          "lacks {} of {} arrivals and {} bytes",
                          barrier.phase, offset + kSharedStart, barrier.pending,
                          barrier.expected, barrier.bytes);
      };
    }
    if (reason)
      warp.park(std::move(reason));
  };
}

} // namespace

MBarrier &findMBarrier(const MemoryPort &port, const Location &location) {
  if (location.cta)
    if (auto found = location.cta->mbarriers.find(location.offset);
        found != location.cta->mbarriers.end() && found->second.isValid)
      return found->second;
  port.fail(formatText("{} uses an mbarrier that is not initialised: {}",
                       port.warp.getName(), describe(location)));
}

MBarrierUse::MBarrierUse(MemoryPort &port, Space space, uint64_t address)
    : MBarrierUse(port, locate(port, space, address)) {}

MBarrierUse::MBarrierUse(MemoryPort &port, const Location &location)
    : port(port), location(location), barrier(findMBarrier(port, location)) {
  Access &access = port.accessor.access;
  access.isMBarrier = access.isStrong = true;
  access.isAsyncProxy = false;
  port.record(location, kMBarrierBytes);
}

Location prepareToComplete(MemoryPort &port, unsigned rank, size_t offset) {
  MBarrierUse use(port, Space::SharedCluster,
                  (rank << kSharedOffsetBits) + kSharedStart + offset);
  if (!use.barrier.isFenced && !port.warp.launch.options.isLenient)
    port.warp.fail("missing fence.mbarrier_init before asynchronous work "
                   "completes on the mbarrier at " +
                       describe(use.location),
                   use.barrier.init.pc, "it is initialised here");
  return use.location;
}

uint32_t checkReceivers(const Warp &warp, uint64_t mask) {
  auto ranks = static_cast<uint16_t>(mask);
  if (!ranks || ranks >> warp.cta.cluster.ctas.size())
    warp.fail(
        formatText("the multicast mask {:#x} does not fit a cluster of {}",
                   ranks, warp.cta.cluster.ctas.size()));
  return ranks;
}

void MBarrierUse::addBytes(int64_t bytes) {
  barrier.bytes += bytes;
  if (std::abs(barrier.bytes) >= MBarrier::kLimit)
    port.fail(formatText("the mbarrier at {} cannot count {} bytes",
                         describe(location), barrier.bytes));
  update(*this);
}

void MBarrierUse::arrive(int64_t count) {
  if (count > barrier.pending || count == 0)
    port.fail(formatText("{} arrives {} times on the mbarrier at {}, but phase "
                         "{} lacks {} arrivals and {} bytes",
                         port.warp.getName(), count, describe(location),
                         barrier.phase, barrier.pending, barrier.bytes));
  barrier.pending -= count;
  update(*this);
}

void addMBarrierInstructions(InstructionTable &table) {
  table["mbarrier.init"] = decodeInit;
  table["mbarrier.inval"] = decodeInvalidate;
  table["mbarrier.expect_tx"] = decodeTransaction<1>;
  table["mbarrier.complete_tx"] = decodeTransaction<-1>;
  table["mbarrier.arrive"] = decodeArrive<false>;
  table["mbarrier.arrive_drop"] = decodeArrive<true>;
  table["mbarrier.test_wait"] = table["mbarrier.try_wait"] = decodeWait;
}

} // namespace tilec::sim
