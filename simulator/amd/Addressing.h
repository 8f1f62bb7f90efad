#ifndef TILEC_SIMULATOR_AMD_ADDRESSING_H
#define TILEC_SIMULATOR_AMD_ADDRESSING_H

#include "simulator/amd/Decoder.h"

namespace tilec::sim::amd {

/// Where each lane's access goes.
struct Targets {
  Values addresses;
  /// How many of its bytes are in range, from the first on. Loads give zeros
  /// for the others, and stores drop them.
  std::array<uint8_t, kWaveSize> sizes;
};

/// The address operands of a `buffer`, `global`, `flat` or `scratch` access.
class Addressing {
public:
  /// Takes the operands, and calls `takeData` where the opcode has its data.
  /// A load's result must have been taken before.
  Addressing(Decoder &decoder, const std::function<void()> &takeData);

  Targets locate(Wave &wave, unsigned size) const;
  Space getSpace() const { return space; }
  /// The constant of `offset:`.
  int64_t getOffset() const { return offset; }

private:
  Targets locateInBuffer(Wave &wave, unsigned size) const;

  Space space;
  Chip chip;
  /// Each is the constant 0 where it is `off`.
  Source vector, scalar;
  /// Empty if this is no buffer access.
  Registers descriptor;
  int64_t offset;
};

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_ADDRESSING_H
