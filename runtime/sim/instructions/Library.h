#ifndef TILEC_RUNTIME_SIM_INSTRUCTIONS_LIBRARY_H
#define TILEC_RUNTIME_SIM_INSTRUCTIONS_LIBRARY_H

#include "runtime/sim/instructions/Decoder.h"

namespace tilec::sim {

/// A call of `vprintf` or `__assertfail`, which the driver supplies on a GPU.
Action decodeLibraryCall(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_RUNTIME_SIM_INSTRUCTIONS_LIBRARY_H
