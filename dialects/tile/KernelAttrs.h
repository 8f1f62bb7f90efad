/// The attributes of a kernel and of its arguments. The dialect has no others:
/// whatever changes the meaning of an op is a field of that op.

#ifndef TILEC_DIALECTS_TILE_KERNELATTRS_H
#define TILEC_DIALECTS_TILE_KERNELATTRS_H

#include "mlir/IR/Value.h"

namespace tilec::tile {

/// On each argument: its name in the source.
inline constexpr llvm::StringLiteral kNameAttr = "tile.name";

/// On a tensor that other GPUs may write. What they write shows after an op
/// with `system_scope`.
inline constexpr llvm::StringLiteral kPeersAttr = "tile.peers";

/// On a tensor that must start as zeros if the call allocates it.
inline constexpr llvm::StringLiteral kOutAttr = "tile.out";

/// On a kernel whose writable tensors may share memory with others.
inline constexpr llvm::StringLiteral kMayOverlapAttr = "tile.may_overlap";

/// On a kernel whose `Peers` have multicast addresses.
inline constexpr llvm::StringLiteral kMulticastAttr = "tile.multicast";

/// The name in the source of a kernel's argument. Empty for any other value.
llvm::StringRef getArgumentName(mlir::Value value);

/// The argument with this name of the kernel that `op` is in, or null.
mlir::Value findArgument(mlir::Operation *op, llvm::StringRef name);

/// Whether `value` is one of a kernel's `Peers`.
bool isPeers(mlir::Value value);

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_KERNELATTRS_H
