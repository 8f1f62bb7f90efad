#ifndef TILEC_DIALECTS_TILE_SCOPE_H
#define TILEC_DIALECTS_TILE_SCOPE_H

#include "dialects/tile/TileOps.h"

namespace tilec::tile {

/// A unit attribute of an `atomic` or a `wait` that other GPUs may take part
/// in. Without it, its atomicity and its order hold only within one GPU.
inline constexpr llvm::StringLiteral kSystemScopeAttr = "tile.system_scope";

/// A unit attribute of a kernel's argument that other GPUs may write. What they
/// write shows after an op with system scope.
inline constexpr llvm::StringLiteral kPeersAttr = "tile.peers";

/// A unit attribute of a kernel's argument that must start as zeros if the call
/// allocates it.
inline constexpr llvm::StringLiteral kOutAttr = "tile.out";

/// A unit attribute of a kernel whose `Peers` have multicast addresses.
inline constexpr llvm::StringLiteral kMulticastAttr = "tile.multicast";

/// An attribute of an access to this rank's copy of a `Peers`, which makes it
/// reach every rank's, through the multicast address. A store or an atomic has
/// a unit attribute. A load has the `AtomicKind` that combines the copies.
inline constexpr llvm::StringLiteral kAllRanksAttr = "tile.all_ranks";

/// Unit attributes of such an access, if its work item may reach the same bytes
/// through their other address, earlier or later.
inline constexpr llvm::StringLiteral kAliasedBeforeAttr = "tile.aliased_before",
                                     kAliasedAfterAttr = "tile.aliased_after";

/// The argument with this name of the kernel that `op` is in, or null.
inline mlir::Value findArgument(mlir::Operation *op, llvm::StringRef name) {
  auto kernel = op->getParentOfType<mlir::func::FuncOp>();
  for (mlir::BlockArgument argument : kernel.getArguments())
    if (auto own = kernel.getArgAttrOfType<mlir::StringAttr>(
            argument.getArgNumber(), kNameAttr);
        own && own == name)
      return argument;
  return nullptr;
}

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_SCOPE_H
