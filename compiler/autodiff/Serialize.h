#ifndef TILEC_COMPILER_AUTODIFF_SERIALIZE_H
#define TILEC_COMPILER_AUTODIFF_SERIALIZE_H

#include "dialects/tile/TileOps.h"

namespace tilec::autodiff {

/// Gives the adds of floats that may meet in memory a fixed order. The axes of
/// a grid along which they may meet become loops, and they become loads and
/// stores.
void serializeAdds(mlir::func::FuncOp kernel);

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_SERIALIZE_H
