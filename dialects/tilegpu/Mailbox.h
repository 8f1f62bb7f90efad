#ifndef TILEC_DIALECTS_TILEGPU_MAILBOX_H
#define TILEC_DIALECTS_TILEGPU_MAILBOX_H

#include "llvm/ADT/StringRef.h"

namespace tilec::tilegpu {

/// On a reduction or scan that keeps two sets of exchange buffers throughout,
/// and uses them in turn, so that no barrier need protect them.
inline constexpr llvm::StringLiteral kMailboxAttr = "tilegpu.mailbox";

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_MAILBOX_H
