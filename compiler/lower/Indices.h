#ifndef TILEC_COMPILER_LOWER_INDICES_H
#define TILEC_COMPILER_LOWER_INDICES_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// The result of an elementwise op on tiles of positions, such as `n.index`,
/// with its 64-bit work done once for the thread. Empty for any other op.
Fragment emitOnIndices(Emitter &gpu, mlir::Operation &op,
                       ArrayRef<Fragment> operands);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_INDICES_H
