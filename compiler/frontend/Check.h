#ifndef TILEC_COMPILER_FRONTEND_CHECK_H
#define TILEC_COMPILER_FRONTEND_CHECK_H

#include "compiler/frontend/ModuleSet.h"

namespace tilec::frontend {

/// All that is wrong with a program, as far as no more values are needed:
///
/// - the faults that loading met;
/// - those of each requested kernel that follow from its bound values and its
///   defaults, with the first valid `tune` candidates;
/// - the main file's undefined names, but for those in the other kernels.
std::vector<Report> findFaults(mlir::MLIRContext &context,
                               const ModuleSet &modules,
                               llvm::ArrayRef<CheckRequest> requests);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_CHECK_H
