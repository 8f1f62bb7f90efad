#ifndef TILEC_DIALECTS_TILEGPU_COOPERATIVE_H
#define TILEC_DIALECTS_TILEGPU_COOPERATIVE_H

#include "llvm/ADT/StringRef.h"

namespace tilec::tilegpu {

/// A unit attribute of a `launch` whose CTAs may wait for each other, and so
/// must all be resident at one time.
inline constexpr llvm::StringLiteral kCooperativeAttr = "tilegpu.cooperative";

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_COOPERATIVE_H
