#ifndef TILEC_COMPILER_LOWER_BATCHES_H
#define TILEC_COMPILER_LOWER_BATCHES_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::lower {

/// Adds one product to `sums`. `matrix` is its place in a batch, or null, and
/// `left` is empty if a buffer holds that operand.
using MultiplyMatrix = llvm::function_ref<void(
    const Layout &layout, Value matrix, ValueRange left, Fragment &sums)>;

/// Lowers `op` as the products of which this thread has a part.
void multiplyEachMatrix(ThreadBuilder &b, tilegpu::MmaOp op,
                        MultiplyMatrix multiply);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_BATCHES_H
