#include "simulator/amd/Decoder.h"

#include <utility>

/// Moves between lanes, other than by DPP, and between registers' halves.
namespace tilec::sim::amd {
namespace {

/// A lane that is off gives 0.
template <typename GetLane>
void gather(Wave &wave, Registers result, Registers data, GetLane getLane) {
  Values values;
  for (unsigned lane = 0; lane < kWaveSize; ++lane) {
    unsigned source = getLane(lane) % kWaveSize;
    values[lane] = wave.getExec() >> source & 1 ? wave.getRow(data)[source] : 0;
  }
  wave.write(result, values, wave.getExec());
}

/// `ds_bpermute` reads from the lane that it names, and `ds_permute` writes to
/// it.
Operation decodePermute(Decoder &decoder) {
  decoder.footprint.queue = Queue::Lds;
  Registers result = decoder.writeVector(1), index = decoder.readVector(1),
            data = decoder.readVector(1);
  uint32_t offset = decoder.takeNumber("offset").value_or(0);
  return [=, isBackward = decoder.hasWord("bpermute")](Wave &wave) {
    auto getLane = [&](unsigned lane) {
      return (wave.getRow(index)[lane] + offset) / 4 % kWaveSize;
    };
    if (isBackward)
      return gather(wave, result, data, getLane);
    Values values{};
    forEachLane(wave.getExec(), [&](unsigned lane) {
      values[getLane(lane)] = wave.getRow(data)[lane];
    });
    wave.write(result, values, wave.getExec());
  };
}

/// Within each 32 lanes, lane l reads `((l & keep) | set) ^ flip`. With the top
/// bit, the lowest byte permutes each four lanes instead.
constexpr unsigned kQuadMode = 0x8000;
constexpr unsigned encodeSwizzle(unsigned keep, unsigned set, unsigned flip) {
  return (keep & 31) | (set & 31) << 5 | (flip & 31) << 10;
}

/// Such as `"01pip"`: each bit of the lane is cleared, set, preserved or
/// inverted.
unsigned parseBitmask(std::string_view text) {
  unsigned keep = 0, set = 0, flip = 0;
  for (char c : text.substr(1, 5)) {
    keep = keep << 1 | (c == 'p' || c == 'i');
    set = set << 1 | (c == '1');
    flip = flip << 1 | (c == 'i');
  }
  return encodeSwizzle(keep, set, flip);
}

unsigned takeSwizzle(Decoder &decoder) {
  constexpr std::string_view kOpening = "swizzle(";
  std::string_view text = decoder.takeValue("offset").value_or("0");
  if (std::optional<int64_t> bits = parseInteger(text)) {
    decoder.require(*bits >= 0 && *bits <= (kQuadMode | 0xff));
    return *bits;
  }
  decoder.require(text.starts_with(kOpening) && text.ends_with(')'));
  auto words = splitWords(
      text.substr(kOpening.size(), text.size() - kOpening.size() - 1));
  decoder.require(words.size() > 1);
  auto get = [&](size_t i) -> unsigned {
    decoder.require(i < words.size() && parseInteger(words[i]));
    return *parseInteger(words[i]);
  };
  if (words[0] == "QUAD_PERM")
    return kQuadMode | get(1) | get(2) << 2 | get(3) << 4 | get(4) << 6;
  if (words[0] == "BITMASK_PERM")
    return parseBitmask(words[1]);
  if (words[0] == "BROADCAST")
    return encodeSwizzle(-get(1), get(2), 0);
  decoder.require(words[0] == "SWAP" || words[0] == "REVERSE");
  return encodeSwizzle(31, 0, get(1) - (words[0] == "REVERSE"));
}

Operation decodeSwizzle(Decoder &decoder) {
  decoder.footprint.queue = Queue::Lds;
  Registers result = decoder.writeVector(1), data = decoder.readVector(1);
  return [=, bits = takeSwizzle(decoder)](Wave &wave) {
    gather(wave, result, data, [=](unsigned lane) {
      if (bits & kQuadMode)
        return lane / 4 * 4 + (bits >> (lane % 4 * 2) & 3);
      return lane / 32 * 32 + (((lane & bits) | bits >> 5) ^ bits >> 10) % 32;
    });
  };
}

/// The odd runs of `distance` lanes of the first register trade places with the
/// even runs of the second. With 0, all lanes of the two do.
Decode makeSwap(unsigned distance) {
  return [=](Decoder &decoder) -> Operation {
    Registers first = decoder.writeVector(1), second = decoder.writeVector(1);
    decoder.footprint.reads = decoder.footprint.writes;
    return [=](Wave &wave) {
      Values a = wave.read({first}), b = wave.read({second});
      for (unsigned lane = 0; lane < kWaveSize; ++lane)
        if (!(lane & distance))
          std::swap(a[lane + distance], b[lane]);
      wave.write(first, a, wave.getExec());
      wave.write(second, b, wave.getExec());
    };
  };
}

Operation decodeReadLane(Decoder &decoder) {
  Registers result = decoder.writeScalar(1), data = decoder.readVector(1);
  std::optional<Source> index;
  if (decoder.hasWord("readlane"))
    index = decoder.takeScalarSource(kU32);
  return [=](Wave &wave) {
    uint64_t lane =
        index ? wave.readScalar(*index) : std::countr_zero(wave.getExec());
    wave.writeScalar(result, wave.getRow(data)[lane % kWaveSize]);
  };
}

Operation decodeWriteLane(Decoder &decoder) {
  Registers result = decoder.writeVector(1);
  Source data = decoder.takeScalarSource(kU32),
         index = decoder.takeScalarSource(kU32);
  return [=](Wave &wave) {
    wave.getRow(result)[wave.readScalar(index) % kWaveSize] =
        wave.readScalar(data);
  };
}

/// Adds the bits of half a mask that are below each lane's own.
Operation decodeCountBelow(Decoder &decoder) {
  Registers result = decoder.writeVector(1);
  Source mask = decoder.takeSource(kU32), addend = decoder.takeSource(kU32);
  return [=, shift = decoder.hasWord("hi") ? 32 : 0](Wave &wave) {
    Values masks = wave.read(mask), sums = wave.read(addend);
    for (unsigned lane = 0; lane < kWaveSize; ++lane)
      sums[lane] +=
          std::popcount(getLowBits(getLowBits(masks[lane], 32) << shift, lane));
    wave.write(result, sums, wave.getExec());
  };
}

/// Unlike other packed instructions, it takes each half from one source, and
/// `op_sel` says which half of that.
Operation decodePackedMove(Decoder &decoder) {
  Registers result = decoder.writeVector(2);
  Source low = decoder.takeSource(kU32, 2), high = decoder.takeSource(kU32, 2);
  unsigned halves = decoder.takeList("op_sel").value_or(0);
  decoder.takeList("op_sel_hi");
  return [=](Wave &wave) {
    Values values = wave.read(low), upper = wave.read(high);
    for (unsigned lane = 0; lane < kWaveSize; ++lane)
      values[lane] = getLowBits(values[lane] >> (halves & 1 ? 32 : 0), 32) |
                     upper[lane] >> (halves & 2 ? 32 : 0) << 32;
    wave.write(result, values, wave.getExec());
  };
}

} // namespace

void addExchangeInstructions(InstructionTable &table) {
  table.add("ds_{,b}permute_b32", decodePermute);
  table.add("ds_swizzle_b32", decodeSwizzle);
  table.add("v_swap_b32", makeSwap(0));
  table.addToGfx950("v_permlane16_swap_b32", makeSwap(16));
  table.addToGfx950("v_permlane32_swap_b32", makeSwap(32));
  table.add("v_read{,first}lane_b32", decodeReadLane);
  table.add("v_writelane_b32", decodeWriteLane);
  table.add("v_mbcnt_{lo,hi}_u32_b32", decodeCountBelow);
  table.add("v_pk_mov_b32", decodePackedMove);
}

} // namespace tilec::sim::amd
