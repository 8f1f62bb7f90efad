#include "simulator/Text.h"
#include "simulator/instructions/Decoder.h"
#include "simulator/instructions/Reduction.h"

/// Instructions in which the lanes named by a mask meet. Only `bar.warp.sync`
/// orders their memory accesses.
namespace tilec::sim {
namespace {

/// Calls `body` with each group of lanes that gave the same mask, once all the
/// lanes that the masks name are here.
template <typename Body>
Action makeCollective(Decoder &decoder, size_t maskOperand, const Body &body) {
  Slot masks = decoder.getSource(maskOperand);
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask named = 0;
    for (unsigned lane : EachLane(lanes))
      named |= warp[masks][lane];
    if (!warp.gather(named))
      return;
    while (lanes) {
      unsigned first = getFirstLane(lanes);
      LaneMask group = warp[masks][first] & warp.getLiveLanes();
      if (!contains(group, getLaneBit(first)) || !contains(lanes, group))
        warp.fail(formatText("lanes {:#010x} of {} execute this instruction, "
                             "but its mask names {:#010x}",
                             lanes, warp.getName(), group));
      body(warp, group);
      lanes &= ~group;
    }
  };
}

void broadcast(Warp &warp, Slot result, uint64_t value, LaneMask lanes) {
  for (unsigned lane : EachLane(lanes))
    warp.getResult(result)[lane] = value;
}

Action decodeShuffle(Decoder &decoder) {
  enum Mode : uint8_t { Up, Down, Butterfly, Index };
  auto mode = static_cast<Mode>(decoder.takeOne({"up", "down", "bfly", "idx"}));
  decoder.takeType();
  std::vector<Slot> results = decoder.getResults(0);
  results.resize(2);
  Slot source = decoder.getSource(1), amounts = decoder.getSource(2),
       limits = decoder.getSource(3);
  return makeCollective(decoder, 4, [=](Warp &warp, LaneMask group) {
    Lanes values;
    LaneMask inRange = 0;
    for (unsigned i : EachLane(group)) {
      auto lane = static_cast<int>(i);
      auto amount = static_cast<int>(warp[amounts][i] & 31);
      auto clamp = static_cast<int>(warp[limits][i] & 31);
      auto segment = static_cast<int>(warp[limits][i] >> 8 & 31);
      int bound = (lane & segment) | (clamp & ~segment);
      int from = std::array{lane - amount, lane + amount, lane ^ amount,
                            (lane & segment) | (amount & ~segment)}[mode];
      if (mode == Up ? from >= bound : from <= bound)
        inRange |= getLaneBit(i);
      else
        from = lane;
      values[i] = warp[source][from];
    }
    warp.write(results[0], values, group);
    warp.writePredicate(results[1], inRange, group);
  });
}

Action decodeVote(Decoder &decoder) {
  enum Mode : uint8_t { All, Any, Uniform, Ballot };
  auto mode =
      static_cast<Mode>(decoder.takeOne({"all", "any", "uni", "ballot"}));
  decoder.takeType();
  Slot result = decoder.getResult(0);
  Predicate source = decoder.getPredicate(1);
  return makeCollective(decoder, 2, [=](Warp &warp, LaneMask group) {
    LaneMask ayes = warp.read(source) & group;
    if (mode == Ballot)
      return broadcast(warp, result, ayes, group);
    bool passes =
        ayes == group || (mode == Any && ayes) || (mode == Uniform && !ayes);
    warp.writePredicate(result, passes ? kAllLanes : 0, group);
  });
}

Action decodeMatch(Decoder &decoder) {
  Type type = decoder.takeType();
  Slot result = decoder.getResult(0), source = decoder.getSource(1);
  return makeCollective(decoder, 2, [=](Warp &warp, LaneMask group) {
    Lanes matches{};
    for (unsigned i : EachLane(group))
      for (unsigned j : EachLane(group))
        if (type.extend(warp[source][i]) == type.extend(warp[source][j]))
          matches[i] |= getLaneBit(j);
    warp.write(result, matches, group);
  });
}

Action decodeReduce(Decoder &decoder) {
  Reduction reduction = takeReduction(decoder);
  reduction.type = decoder.takeType();
  decoder.require(!reduction.type.isFloat());
  Slot result = decoder.getResult(0), source = decoder.getSource(1);
  return makeCollective(decoder, 2, [=](Warp &warp, LaneMask group) {
    uint64_t total = warp[source][getFirstLane(group)];
    for (unsigned lane : EachLane(group & (group - 1)))
      total = reduction.apply(total, warp[source][lane]);
    broadcast(warp, result, total, group);
  });
}

Action decodeElect(Decoder &decoder) {
  std::vector<Slot> results = decoder.getResults(0, 2);
  return makeCollective(decoder, 1, [=](Warp &warp, LaneMask group) {
    unsigned leader = getFirstLane(group);
    broadcast(warp, results[0], leader, group);
    warp.writePredicate(results[1], getLaneBit(leader), group);
  });
}

} // namespace

void addCollectiveInstructions(InstructionTable &table) {
  table["shfl.sync"] = decodeShuffle;
  table["vote.sync"] = decodeVote;
  table["match.any.sync"] = decodeMatch;
  table["redux.sync"] = decodeReduce;
  table["elect.sync"] = decodeElect;
  table["bar.warp.sync"] = [](Decoder &decoder) {
    return makeCollective(decoder, 0, [](Warp &warp, LaneMask group) {
      warp.clock.synchronize(warp.widen(group));
    });
  };
  table["activemask.b32"] = [](Decoder &decoder) -> Action {
    return [result = decoder.getResult(0)](Warp &warp, LaneMask lanes) {
      broadcast(warp, result, lanes, lanes);
    };
  };
}

} // namespace tilec::sim
