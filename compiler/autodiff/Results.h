/// A function that declares its gradient hands that its result. If the kernel
/// has stored the result, and the caller of `f.vjp` still has the output, it is
/// read from there, and the function need not run again.

#ifndef TILEC_COMPILER_AUTODIFF_RESULTS_H
#define TILEC_COMPILER_AUTODIFF_RESULTS_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

/// `given` holds what the kernel stores to `output`, which has its shape.
void readResultsBack(Value output, Value given);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_RESULTS_H
