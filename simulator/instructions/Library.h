#ifndef TILEC_SIMULATOR_INSTRUCTIONS_LIBRARY_H
#define TILEC_SIMULATOR_INSTRUCTIONS_LIBRARY_H

#include "simulator/instructions/Decoder.h"

namespace tilec::sim {

/// A call of `vprintf` or `__assertfail`, which the driver supplies on a GPU.
Action decodeLibraryCall(Decoder &decoder);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_LIBRARY_H
