#ifndef TILEC_COMPILER_FRONTEND_ATTEMPT_H
#define TILEC_COMPILER_FRONTEND_ATTEMPT_H

#include "compiler/frontend/ModuleSet.h"

namespace tilec::frontend {

struct AttemptOptions {
  /// The constants and types that are not bound are unknown, and no IR is kept.
  bool isPartial = false;
  /// As in `BuildOptions`.
  int64_t calledCandidate = 1, differentiations = 0;
  Emitter::Observer observer = nullptr;
};

/// One try at building a kernel.
struct Attempt {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Report> reports;
  int64_t steps = 0;
  bool hasLaterCandidates = false;

  bool failsAssert() const {
    return !reports.empty() && reports.front().isFailedAssert;
  }
};

Attempt attempt(mlir::MLIRContext &context, const ModuleSet &modules,
                llvm::StringRef name, const Specialization &specialization,
                AttemptOptions options);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_ATTEMPT_H
