#ifndef TILEC_COMPILER_LOWER_LOWERTOTHREADS_H
#define TILEC_COMPILER_LOWER_LOWERTOTHREADS_H

#include "compiler/lower/Backend.h"

namespace tilec {

/// Turns each program into a launch of what one of its threads does. Its plan
/// names one of `backends`.
///
/// The functions go in a nested module, and are written in `llvm`, scalar
/// `arith` and `scf`, and that back end's dialects. A tile becomes the scalars
/// of its fragment.
std::unique_ptr<mlir::Pass>
createLowerToThreads(llvm::ArrayRef<const Backend *> backends);

} // namespace tilec

#endif // TILEC_COMPILER_LOWER_LOWERTOTHREADS_H
