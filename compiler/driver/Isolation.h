#ifndef TILEC_COMPILER_DRIVER_ISOLATION_H
#define TILEC_COMPILER_DRIVER_ISOLATION_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tilec::driver {

/// Runs `action` on a thread of its own, waits, and throws what it throws.
///
/// The caller may be any thread of any program. This way the compiler has the
/// stack that it needs, and an error that LLVM would end the process for only
/// strands that thread, and is thrown here as an `InternalError`. An interrupt
/// of the caller reaches `action` when that next checks for one, and so does a
/// fork.
void runIsolated(llvm::function_ref<void()> action);

/// From here on, such an error on any other thread says why and aborts.
void catchFatalErrors();

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_ISOLATION_H
