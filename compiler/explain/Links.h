#ifndef TILEC_COMPILER_EXPLAIN_LINKS_H
#define TILEC_COMPILER_EXPLAIN_LINKS_H

#include "compiler/explain/Report.h"

namespace tilec::explain {

/// What a `call` on several ranks sends over their links, and how long that
/// takes. Nothing for one rank. It uses up `kernel`, which has been simplified.
std::vector<Fact> describeLinks(mlir::func::FuncOp kernel, const Call &call,
                                const Report &report, uint32_t processors);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_LINKS_H
