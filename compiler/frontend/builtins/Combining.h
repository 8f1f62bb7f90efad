/// What reductions and scans share: tuples of tiles, and ways to combine their
/// elements.

#ifndef TILEC_COMPILER_FRONTEND_BUILTINS_COMBINING_H
#define TILEC_COMPILER_FRONTEND_BUILTINS_COMBINING_H

#include "compiler/frontend/Builtins.h"

namespace tilec::frontend {

using Tiles = std::vector<Tile>;
/// Combines the scalars of an earlier and a later position; empty on an error.
using Combiner = llvm::function_ref<llvm::SmallVector<mlir::Value>(
    mlir::ValueRange earlier, mlir::ValueRange later)>;

enum class Fold : uint8_t { Sum, Product, Max, Min, Any, All };

/// A tile or a tuple of them, broadcast together.
mlir::FailureOr<Tiles> expectTiles(Emitter &e, const Operand &operand);
/// A scalar for each of `tiles`, which `xs` gave, from `given`; empty on an
/// error.
llvm::SmallVector<mlir::Value> expectElements(Emitter &e, const Operand &given,
                                              llvm::StringRef role,
                                              const Operand &xs,
                                              llvm::ArrayRef<Tile> tiles);
/// `tiles` as a tuple, if `like` is one.
Object groupLike(const Operand &like, llvm::ArrayRef<Tile> tiles);
llvm::SmallVector<mlir::Value> getValues(llvm::ArrayRef<Tile> tiles);

/// `tile` in the type that `fold` works in.
Tile widenFor(Emitter &e, Fold fold, const Tile &tile);
mlir::Value createIdentity(Emitter &e, Fold fold, ElementType type);
mlir::Value createFold(Emitter &e, Fold fold, ElementType type, mlir::Value a,
                       mlir::Value b);

/// Inlines the author's `fn`, which is the first argument, on elements of `xs`.
llvm::SmallVector<mlir::Value> combineWithFunction(Call &call,
                                                   llvm::ArrayRef<Tile> tiles,
                                                   mlir::ValueRange earlier,
                                                   mlir::ValueRange later);

/// Fills the region of a reduction or scan, and gives `tiles` its results.
mlir::LogicalResult fillCombiner(Emitter &e, mlir::Operation *op, Tiles &tiles,
                                 Combiner combine);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_BUILTINS_COMBINING_H
