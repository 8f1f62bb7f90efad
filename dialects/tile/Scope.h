#ifndef TILEC_DIALECTS_TILE_SCOPE_H
#define TILEC_DIALECTS_TILE_SCOPE_H

#include "llvm/ADT/StringRef.h"

namespace tilec::tile {

/// A unit attribute of an `atomic` or a `wait` that other GPUs may take part
/// in. Without it, its atomicity and its order hold only within one GPU.
inline constexpr llvm::StringLiteral kSystemScopeAttr = "tile.system_scope";

/// A unit attribute of a kernel's argument that other GPUs may write. What they
/// write shows after an op with system scope.
inline constexpr llvm::StringLiteral kPeersAttr = "tile.peers";

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_SCOPE_H
