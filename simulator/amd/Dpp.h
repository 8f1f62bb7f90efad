#ifndef TILEC_SIMULATOR_AMD_DPP_H
#define TILEC_SIMULATOR_AMD_DPP_H

#include "simulator/amd/Decoder.h"

namespace tilec::sim::amd {

/// A modifier by which each lane takes its first source from another lane.
class Dpp {
public:
  explicit Dpp(Decoder &decoder);

  /// The lanes that write a result.
  WaveMask getWriters(WaveMask exec) const;
  Values permute(const Values &values, WaveMask exec) const;

private:
  bool hasSource(unsigned lane, WaveMask exec) const {
    return sources[lane] >= 0 && (exec >> sources[lane] & 1);
  }

  /// Negative where there is none.
  std::array<int, kWaveSize> sources;
  /// By `row_mask` and `bank_mask`.
  WaveMask enabled = 0;
  /// A lane with no source takes 0, and otherwise sits out.
  bool takesZero;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_DPP_H
