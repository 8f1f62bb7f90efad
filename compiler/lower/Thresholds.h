#ifndef TILEC_COMPILER_LOWER_THRESHOLDS_H
#define TILEC_COMPILER_LOWER_THRESHOLDS_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::lower {

/// Lowers a comparison of positions with a threshold, as in a causal mask, or
/// gives nothing if `compare` is not one.
///
/// Along a row the answer changes at one place. So a thread works that place
/// out once, as a word with a bit for each of its columns, and keeps no 64-bit
/// position for each.
std::optional<Fragment> compareWithThreshold(ThreadBuilder &b,
                                             mlir::arith::CmpIOp compare,
                                             const Fragment &left,
                                             const Fragment &right);

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_THRESHOLDS_H
