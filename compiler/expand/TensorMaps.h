#ifndef TILEC_COMPILER_EXPAND_TENSORMAPS_H
#define TILEC_COMPILER_EXPAND_TENSORMAPS_H

#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// An access in a tensor map's order of dimensions, innermost first.
struct MappedAccess {
  mlir::Value map;
  llvm::SmallVector<mlir::Value> offsets;
  llvm::SmallVector<int64_t> axes;
};

/// Makes, on the host, the map through which `access` moves boxes of `rows`
/// rows of one of `buffer`'s slabs.
MappedAccess createTensorMap(tile::AccessOpInterface access,
                             tilegpu::BufferType buffer, int64_t rows);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_TENSORMAPS_H
