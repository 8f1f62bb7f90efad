#include "simulator/Text.h"
#include "simulator/instructions/Decoder.h"
#include "simulator/instructions/MBarrier.h"

#include <cstring>

/// `clusterlaunchcontrol`, by which a cluster takes over the work of one that
/// has not started. A reply is opaque. Here its low 64 bits say all, since a
/// register holds no more: a mark, and the first CTA of that cluster plus one,
/// or 0.
namespace tilec::sim {
namespace {

constexpr size_t kReplyBytes = 16;
constexpr uint64_t kMark = 0xC1C0C1C0;

void reply(Warp &warp, uint32_t pc, const Clock &clock, size_t offset,
           const std::vector<Location> &barriers) {
  std::optional<uint32_t> cancelled = warp.launch.cancelCluster();
  std::array<uint64_t, 2> words{
      kMark << 32 |
          (cancelled ? (*cancelled * warp.launch.shape.clusterSize) + 1 : 0),
      0};
  for (const Location &place : barriers) {
    MemoryPort signaller(warp, false, pc, 0, 0, clock);
    MBarrier &barrier = findMBarrier(signaller, place);
    MemoryPort writer(warp, true, pc, barrier.agent, barrier.time, clock);
    std::memcpy(writer.access(Space::SharedCluster,
                              (place.cta->rank << kSharedOffsetBits) +
                                  kSharedStart + offset,
                              kReplyBytes, kReplyBytes),
                words.data(), kReplyBytes);
    barrier.gathered.join(clock);
    MBarrierUse(signaller, place, barrier).addBytes(-int64_t{kReplyBytes});
  }
}

Action decodeTryCancel(Decoder &decoder) {
  decoder.require(decoder.take("mbarrier::complete_tx::bytes") &&
                  decoder.take("b128"));
  bool isForAll = decoder.take("multicast::cluster::all");
  Space space = decoder.takeSpace();
  Address slot = decoder.getAddress(0), barrier = decoder.getAddress(1);
  return [=](Warp &warp, LaneMask lanes) {
    if (warp.cta.hasSeenRefusal)
      warp.fail(formatText(
          "{} asks for a cluster again, after its CTA has seen a refusal",
          warp.getName()));
    for (unsigned lane : EachLane(lanes)) {
      MemoryPort port(warp, false);
      port.setLanes(getLaneBit(lane));
      size_t offset =
          port.locate(space, slot.get(warp, lane), kReplyBytes, kReplyBytes)
              .offset;
      size_t named = port.locate(space, barrier.get(warp, lane), kMBarrierBytes,
                                 kMBarrierBytes)
                         .offset;
      std::vector<Location> barriers;
      for (const Cta &cta : warp.cta.cluster.ctas)
        if (isForAll || &cta == &warp.cta)
          barriers.push_back(prepareToComplete(port, cta.rank, named));
      Clock clock;
      warp.clock.release(warp.widen(getLaneBit(lane)), clock);
      warp.launch.defer(
          warp.cta.cluster,
          [=, &warp, pc = warp.getPc()] {
            reply(warp, pc, clock, offset, barriers);
          },
          /*isSlow=*/true);
    }
  };
}

Action decodeQuery(Decoder &decoder) {
  size_t question =
      decoder.takeOne({"is_canceled", "get_first_ctaid::x",
                       "get_first_ctaid::y", "get_first_ctaid::z"});
  decoder.require(decoder.take(question == 0 ? "pred" : "b32") &&
                  decoder.take("b128"));
  Slot result = decoder.getResult(0), handle = decoder.getSource(1);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      if (warp[handle][lane] >> 32 != kMark)
        warp.fail(
            formatText("what {} decodes is no reply of clusterlaunchcontrol",
                       warp.getName()));
      uint32_t successor = warp[handle][lane];
      warp.cta.hasSeenRefusal |= question == 0 && !successor;
      // Of a refusal, the CTA is undefined.
      if (question == 0)
        warp.writePredicate(result, successor ? kAllLanes : 0,
                            getLaneBit(lane));
      else
        warp.getResult(result)[lane] =
            question == 1 || !successor ? successor - 1 : 0;
    }
  };
}

/// `mov.b128`, which puts a reply together from its halves.
Action decodeJoin(Decoder &decoder) {
  Slot result = decoder.getResult(0),
       low = decoder.getSources(1, {}, 2).front();
  return
      [=](Warp &warp, LaneMask lanes) { warp.write(result, warp[low], lanes); };
}

} // namespace

void addLaunchControlInstructions(InstructionTable &table) {
  table["clusterlaunchcontrol.try_cancel.async"] = decodeTryCancel;
  table["clusterlaunchcontrol.query_cancel"] = decodeQuery;
  table["mov.b128"] = decodeJoin;
}

} // namespace tilec::sim
