#ifndef TILEC_RUNTIME_SIM_INSTRUCTIONS_APPROXIMATION_H
#define TILEC_RUNTIME_SIM_INSTRUCTIONS_APPROXIMATION_H

#include "runtime/sim/instructions/Decoder.h"

namespace tilec::sim {

/// A `.approx` instruction or `div.full`, as ptxas builds it around the special
/// function unit.
Action decodeApproximation(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_RUNTIME_SIM_INSTRUCTIONS_APPROXIMATION_H
