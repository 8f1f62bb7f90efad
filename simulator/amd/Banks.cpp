#include "simulator/amd/Banks.h"

#include <algorithm>

namespace tilec::sim::amd {
namespace {

constexpr unsigned kBankBytes = 4, kMostBanks = 64, kMostWords = 4;

std::vector<WaveMask> makeRuns(unsigned length) {
  std::vector<WaveMask> phases;
  for (unsigned first = 0; first < kWaveSize; first += length)
    phases.push_back(getLowBits(~WaveMask{0}, length) << first);
  return phases;
}

std::vector<WaveMask> getPhases(unsigned words, unsigned banks, bool isWrite) {
  if (words < kMostWords || isWrite)
    return makeRuns(banks / words);
  // The upper half of the wave is served like the lower.
  std::vector<WaveMask> phases =
      banks == kMostBanks ? std::vector<WaveMask>{0x0ff0f00f, 0xf00f0ff0}
                          : std::vector<WaveMask>{0x00f0000f, 0x000f00f0,
                                                  0xf0000f00, 0x0f00f000};
  for (size_t i = 0, count = phases.size(); i < count; ++i)
    phases.push_back(phases[i] << 32);
  return phases;
}

unsigned countPasses(std::span<uint32_t> words, unsigned banks) {
  std::ranges::sort(words);
  std::array<unsigned, kMostBanks> depths{};
  for (size_t i = 0; i < words.size(); ++i)
    depths[words[i] % banks] += !i || words[i] != words[i - 1];
  return std::ranges::max(depths);
}

} // namespace

uint64_t countBankConflicts(const Values &addresses, WaveMask lanes,
                            unsigned size, bool isWrite, Chip chip) {
  unsigned banks = chip == Chip::Gfx950 && !isWrite ? kMostBanks : 32;
  unsigned length = alignUp(size, kBankBytes) / kBankBytes;
  uint64_t conflicts = 0;
  for (WaveMask phase : getPhases(std::bit_ceil(length), banks, isWrite)) {
    std::array<uint32_t, kMostBanks> words;
    size_t count = 0;
    forEachLane(lanes & phase, [&](unsigned lane) {
      for (unsigned i = 0; i < length; ++i)
        words[count++] = addresses[lane] / kBankBytes + i;
    });
    if (count)
      conflicts += countPasses({words.data(), count}, banks) - 1;
  }
  return conflicts;
}

} // namespace tilec::sim::amd
