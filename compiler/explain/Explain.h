#ifndef TILEC_COMPILER_EXPLAIN_EXPLAIN_H
#define TILEC_COMPILER_EXPLAIN_EXPLAIN_H

#include "compiler/explain/Report.h"
#include "compiler/tuning/Tuner.h"

namespace tilec::explain {

/// The model of `gpu`, such as "h200". With no name, the typical one for
/// `target`, which may be null.
const Machine &findMachine(llvm::StringRef gpu, const Backend *target);

/// Compiles the kernel as `tuner` picks, to report on what comes out.
Report makeReport(tuning::Tuner &tuner, const Call &call);

/// Predicts just as a report does, and takes only milliseconds.
cost::Estimate predict(tuning::Tuner &tuner, const Call &call);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_EXPLAIN_H
