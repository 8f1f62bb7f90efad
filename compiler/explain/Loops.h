#ifndef TILEC_COMPILER_EXPLAIN_LOOPS_H
#define TILEC_COMPILER_EXPLAIN_LOOPS_H

#include "compiler/explain/Report.h"
#include "compiler/schedule/LoopGraph.h"

namespace tilec::explain {

/// The software pipeline of the loop that runs `block`.
LoopReport describeLoop(mlir::Block &block, const Schedule &schedule,
                        const Machine &machine);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_LOOPS_H
