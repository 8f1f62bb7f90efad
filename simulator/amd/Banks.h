#ifndef TILEC_SIMULATOR_AMD_BANKS_H
#define TILEC_SIMULATOR_AMD_BANKS_H

#include "simulator/amd/Wave.h"

namespace tilec::sim::amd {

/// The extra passes over LDS when `lanes` each move `size` bytes. The wave is
/// served in phases, and different words of one bank in a phase take a pass
/// each. Which lanes share a phase depends on the chip and on the size.
uint64_t countBankConflicts(const Values &addresses, WaveMask lanes,
                            unsigned size, bool isWrite, Chip chip);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_BANKS_H
