#ifndef TILEC_COMPILER_EXPLAIN_ADVICE_H
#define TILEC_COMPILER_EXPLAIN_ADVICE_H

#include "compiler/schedule/Schedule.h"
#include "runtime/kernel/Call.h"

/// What slows an op that has its best instruction, and the cure. Each is empty
/// if there is nothing to say. Why an op has not is in its schedule.
namespace tilec::explain {

/// What `call` passes as `memory`. Null for scratch.
const TensorView *findTensor(mlir::Value memory, const Call &call);

/// For a bulk load, which takes longer over rows that straddle lines of L2.
std::string adviseOnRows(tile::AccessOpInterface load, tilegpu::CopyKind kind,
                         const Call &call);

std::string adviseOnOperands(tile::DotOp dot, const Schedule &schedule);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_ADVICE_H
