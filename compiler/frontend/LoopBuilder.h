#ifndef TILEC_COMPILER_FRONTEND_LOOPBUILDER_H
#define TILEC_COMPILER_FRONTEND_LOOPBUILDER_H

#include "compiler/frontend/Flow.h"

namespace tilec::frontend {

/// The bounds of an `scf.for`.
struct Counting {
  mlir::Value lower, upper, step;
};

/// Builds a loop's body. It may jump to `next`, to `exit` or further out.
using LoopBody = llvm::function_ref<void(mlir::Value counter, const Label &next,
                                         const Label &exit)>;

/// Builds a run-time loop that assigns the names of `label`. Without `counting`
/// it runs until the body leaves it.
///
/// What a name's type is inside the loop may depend on the body: `total = 0`
/// becomes an `i32` if an `i32` is added to it. So the body is built on the
/// guess that nothing changes, and built again on a better guess until the
/// types at its end are those at its start.
void buildLoop(Emitter &e, Flow &flow, const Label &label,
               std::optional<Counting> counting, LoopBody body);

/// The count of positions or spans in `range`. It is below 1 if there are none.
mlir::Value countIterations(Emitter &e, const Range &range);
/// Position or span number `iteration` of `count`.
Object getIteration(Emitter &e, const Range &range, mlir::Value iteration,
                    mlir::Value count, SourceRange name);
/// The position `start`, or the span that starts there.
Object getIterationAt(Emitter &e, const Range &range, mlir::Value start,
                      SourceRange name);
/// A span that is cut short at `stop`, unless that is null.
Span createSpan(Emitter &e, mlir::Value start, mlir::Value stop,
                int64_t capacity, SourceRange name);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_LOOPBUILDER_H
