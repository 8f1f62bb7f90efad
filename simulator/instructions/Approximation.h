#ifndef TILEC_SIMULATOR_INSTRUCTIONS_APPROXIMATION_H
#define TILEC_SIMULATOR_INSTRUCTIONS_APPROXIMATION_H

#include "simulator/instructions/Decoder.h"

namespace tilec::sim {

/// A `.approx` instruction or `div.full`, as ptxas builds it around the special
/// function unit.
Action decodeApproximation(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_APPROXIMATION_H
