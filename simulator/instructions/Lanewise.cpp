#include "simulator/instructions/Lanewise.h"

#include <algorithm>

namespace tilec::sim {

static std::array<Slot, 4> getInputs(Decoder &decoder, unsigned arity,
                                     Type type) {
  std::array<Slot, 4> inputs{};
  for (unsigned i = 0; i < inputs.size(); ++i)
    inputs[i] =
        i < arity ? decoder.getSource(i + 1, type) : decoder.makeConstant(0);
  return inputs;
}

Action decodeLoop(Decoder &decoder, LaneLoop loop, unsigned arity, Type type) {
  decoder.require(decoder.getOperandCount() == arity + 1);
  Slot result = decoder.getResult(0);
  std::array<Slot, 4> in = getInputs(decoder, arity, type);
  bool isInPlace = std::ranges::count(in, result) > 0;
  return [=](Warp &warp, LaneMask lanes) {
    if (lanes == kAllLanes && !isInPlace)
      return loop(warp.getResult(result), warp[in[0]], warp[in[1]],
                  warp[in[2]]);
    Lanes values;
    loop(values, warp[in[0]], warp[in[1]], warp[in[2]]);
    warp.write(result, values, lanes);
  };
}

Action decodeEachLane(Decoder &decoder, unsigned arity, Type type,
                      LaneFunction function) {
  Slot result = decoder.getResult(0);
  std::array<Slot, 4> in = getInputs(decoder, arity, type);
  return [=, function = std::move(function)](Warp &warp, LaneMask lanes) {
    const Lanes &a = warp[in[0]], &b = warp[in[1]], &c = warp[in[2]],
                &d = warp[in[3]];
    Lanes &values = warp.getResult(result);
    for (unsigned i : EachLane(lanes))
      values[i] = function(a[i], b[i], c[i], d[i]);
  };
}

} // namespace tilec::sim
