#ifndef TILEC_COMPILER_EXPLAIN_ADVICE_H
#define TILEC_COMPILER_EXPLAIN_ADVICE_H

#include "compiler/schedule/Target.h"
#include "dialects/tilegpu/TileGPUOps.h"
#include "runtime/kernel/Call.h"

/// Why an op misses its fastest path, and what would reach it. The scheduler
/// has decided that it does: these only look for the cause. Each is empty if
/// there is nothing to say.
namespace tilec::explain {

/// Such as `'a'`, or `scratch`.
std::string nameTensor(mlir::Value memory);

/// What `call` passes as `memory`. Null for scratch.
const TensorView *findTensor(mlir::Value memory, const Call &call);

/// `isBulk` says that a store has become a TMA store.
std::string adviseOnAccess(tile::AccessOpInterface access, tile::GridOp grid,
                           const Target &target, bool isBulk);

/// For a load by TMA, which takes longer over rows that straddle lines of L2.
std::string adviseOnRows(tile::AccessOpInterface load, const Call &call);

std::string adviseOnDot(tile::DotOp dot, tile::GridOp grid,
                        const Target &target);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_ADVICE_H
