#include "simulator/amd/Addressing.h"

#include "simulator/Text.h"

#include <algorithm>

namespace tilec::sim::amd {

Addressing::Addressing(Decoder &decoder, const std::function<void()> &takeData)
    : space(decoder.hasWord("scratch") ? Space::Local : Space::Generic),
      chip(decoder.chip), offset(decoder.takeNumber("offset").value_or(0)) {
  if (decoder.hasWord("buffer")) {
    takeData();
    if (decoder.take("offen"))
      vector.registers = decoder.readVector(1);
    else
      decoder.require(decoder.takeOff());
    descriptor = decoder.readScalar(4);
    scalar = decoder.takeScalarSource(kU32);
    return;
  }
  bool isFlat = decoder.hasWord("flat"), isScratch = space == Space::Local;
  bool hasBase =
      !isFlat && decoder.peek(decoder.getOperandsLeft() - 1) != "off";
  if (!isScratch || !decoder.takeOff())
    vector.registers = decoder.readVector(hasBase || isScratch ? 1 : 2);
  takeData();
  if (!isFlat && !decoder.takeOff())
    scalar.registers = decoder.readScalar(isScratch ? 1 : 2);
}

Targets Addressing::locate(Wave &wave, unsigned size) const {
  if (descriptor.count)
    return locateInBuffer(wave, size);
  Targets targets{wave.read(vector), {}};
  targets.sizes.fill(size);
  for (uint64_t &address : targets.addresses)
    address = getLowBits(address + wave.readScalar(scalar) + offset,
                         space == Space::Local ? 32 : 64);
  return targets;
}

/// The range is checked for each 4 bytes, and a word that straddles its end is
/// outside.
static unsigned countBytesInRange(uint64_t start, unsigned size,
                                  uint64_t range) {
  uint64_t room = range - std::min(start, range);
  return room >= size ? size : room / 4 * 4;
}

Targets Addressing::locateInBuffer(Wave &wave, unsigned size) const {
  constexpr uint32_t kSwizzles = 1U << 31, kAddsLane = 1U << 23;
  const uint32_t *words = &wave.scalars[descriptor.first];
  if (words[1] & kSwizzles || words[3] & kAddsLane)
    wave.warp.fail("the simulator does not know buffers that swizzle, or that "
                   "add the lane to the index");
  uint64_t base = getLowBits(wave.readScalar(descriptor), 48);
  uint64_t shift = getLowBits(wave.readScalar(scalar), 32);
  Targets targets{wave.read(vector), {}};
  forEachLane(wave.getExec(), [&](unsigned lane) {
    uint64_t start = getLowBits(targets.addresses[lane] + offset, 32);
    targets.addresses[lane] = base + shift + start;
    targets.sizes[lane] = countBytesInRange(start + shift, size, words[2]);
    if (chip == Chip::Gfx942 &&
        targets.sizes[lane] != countBytesInRange(start, size, words[2]))
      wave.warp.fail(
          formatText("only the scalar offset puts lane {} of {} out of its "
                     "buffer's range, "
                     "and gfx942 may not count it; add it to the vector offset",
                     lane, wave.warp.getName()));
  });
  return targets;
}

} // namespace tilec::sim::amd
