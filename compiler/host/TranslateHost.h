#ifndef TILEC_COMPILER_HOST_TRANSLATEHOST_H
#define TILEC_COMPILER_HOST_TRANSLATEHOST_H

#include "runtime/kernel/Signature.h"
#include "runtime/plan/LaunchPlan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::host {

/// Gives the whole text of an error at a place. A plan carries the errors that
/// it may raise, since the source may not be there when it runs.
using RenderError =
    llvm::function_ref<std::string(mlir::Location, llvm::StringRef message)>;

/// Turns a kernel whose grids have become launches into a launch plan.
llvm::FailureOr<plan::LaunchPlan> translateHost(mlir::func::FuncOp kernel,
                                                const Signature &signature,
                                                RenderError renderError);

} // namespace tilec::host

#endif // TILEC_COMPILER_HOST_TRANSLATEHOST_H
