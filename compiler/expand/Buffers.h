#ifndef TILEC_COMPILER_EXPAND_BUFFERS_H
#define TILEC_COMPILER_EXPAND_BUFFERS_H

#include "compiler/target/Target.h"

namespace tilec {

/// Gives `tile`, which has a layout, in each of `layouts`.
llvm::SmallVector<mlir::Value>
convertLayout(mlir::ImplicitLocOpBuilder &b, const Target &target,
              mlir::Value tile, llvm::ArrayRef<tilegpu::Layout> layouts);

} // namespace tilec

#endif // TILEC_COMPILER_EXPAND_BUFFERS_H
