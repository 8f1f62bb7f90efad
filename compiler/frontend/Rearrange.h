/// Operations that move the elements of a tile and compute nothing.

#ifndef TILEC_COMPILER_FRONTEND_REARRANGE_H
#define TILEC_COMPILER_FRONTEND_REARRANGE_H

#include "compiler/frontend/Access.h"

namespace tilec::frontend {

/// Checks that `axis` of `tile`, which `range` gave, has all its positions.
/// `action` is what would be done to it, such as "sliced".
mlir::LogicalResult checkFull(Emitter &e, const Tile &tile, int64_t axis,
                              SourceRange range, llvm::StringRef action);

Tile permute(Emitter &e, const Tile &tile, llvm::ArrayRef<int64_t> order);
/// Takes `count` positions of a full axis.
Tile slice(Emitter &e, const Tile &tile, int64_t axis, int64_t start,
           int64_t step, int64_t count);
/// Adds an axis of capacity 1, which becomes `axis`.
Tile insertAxis(Emitter &e, const Tile &tile, int64_t axis);
/// Removes an axis of capacity 1.
Tile removeAxis(Emitter &e, const Tile &tile, int64_t axis);
/// `index` is `i64`, and has the shape of `tile` but for `axis`.
Tile gather(Emitter &e, const Tile &tile, const Tile &index, int64_t axis);

Object subscriptTile(Emitter &e, const Operand &base,
                     llvm::ArrayRef<Index> indices);
/// The tile `base` with `value` in place of `base[indices]`.
Object replacePart(Emitter &e, const Operand &base,
                   llvm::ArrayRef<Index> indices, const Operand &value);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_REARRANGE_H
