#ifndef TILEC_RUNTIME_STORE_VERIFY_H
#define TILEC_RUNTIME_STORE_VERIFY_H

#include "runtime/store/Artifact.h"

namespace tilec {

/// Says which of the things that `Call` and `Executable` take for granted is
/// untrue of `kernel`. Null if all hold.
const char *findFlaw(const CompiledKernel &kernel);

} // namespace tilec

#endif // TILEC_RUNTIME_STORE_VERIFY_H
