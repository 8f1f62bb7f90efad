#ifndef TILEC_COMPILER_EXPAND_BUFFERS_H
#define TILEC_COMPILER_EXPAND_BUFFERS_H

#include "compiler/target/Target.h"

/// Tiles' trips through shared memory.
namespace tilec {

/// Writes `tile` to a new buffer whose axis `inner` is contiguous.
mlir::Value stash(mlir::ImplicitLocOpBuilder &b, mlir::Value tile,
                  unsigned inner);

/// Whether `op` writes to bytes of one of `buffers`, which have their places.
bool overwrites(mlir::Operation *op, mlir::ValueRange buffers);

/// Gives `tile`, which has a layout, in each of `layouts`.
llvm::SmallVector<mlir::Value>
convertLayout(mlir::ImplicitLocOpBuilder &b, const Target &target,
              mlir::Value tile, llvm::ArrayRef<tilegpu::Layout> layouts);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_BUFFERS_H
