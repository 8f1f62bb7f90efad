#ifndef TILEC_COMPILER_TRANSFORMS_RESIZE_H
#define TILEC_COMPILER_TRANSFORMS_RESIZE_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Gives `axis` of `tile`, and all that goes with it, another `size`. Fails if
/// a result may depend on that.
llvm::LogicalResult resizeAxis(mlir::Value tile, int64_t axis, int64_t size);

} // namespace tilec

#endif // TILEC_COMPILER_TRANSFORMS_RESIZE_H
