#ifndef TILEC_SIMULATOR_AMD_HAZARDS_H
#define TILEC_SIMULATOR_AMD_HAZARDS_H

#include "simulator/Program.h"
#include "simulator/amd/Assembly.h"
#include "simulator/amd/Footprint.h"

#include <span>

namespace tilec::sim::amd {

/// Throws a report if an instruction comes too soon before or after an MFMA, on
/// any path through the code. The hardware does not stall for these, and uses
/// stale values. Each instruction between two is a wait state, and `s_nop N`
/// is N + 1. `footprints` goes by `pc`.
void checkHazards(const Program &program, std::span<const Footprint> footprints,
                  Chip chip);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_HAZARDS_H
