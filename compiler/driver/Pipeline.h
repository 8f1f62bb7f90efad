#ifndef TILEC_COMPILER_DRIVER_PIPELINE_H
#define TILEC_COMPILER_DRIVER_PIPELINE_H

#include "compiler/driver/Targets.h"
#include "compiler/search/Overrides.h"

#include "mlir/Pass/PassManager.h"

/// The order of passes. Each `pm` runs on a module.
namespace tilec {

struct BackendOptions {
  const Backend *target = driver::listTargets().front();
  /// Text that `parseScheduleOverrides` accepts.
  std::string schedule;
  /// Makes code for a debugger.
  bool debug = false;

  /// Throws an `Error` if the text does not parse.
  ScheduleOverrides getOverrides() const;
};

/// From the front end's `tile` to better `tile`.
void addSimplifyPasses(mlir::OpPassManager &pm, const Target &target,
                       bool debug);
/// Gives the dots another `shape`, as the override `tiles` does.
void addResizePasses(mlir::OpPassManager &pm, llvm::ArrayRef<int64_t> shape);
/// Gives each grid its schedule.
void addSearchPasses(mlir::OpPassManager &pm, const Target &target,
                     const ScheduleOverrides &overrides);
/// From grids with schedules to verified `tilegpu`.
void addExpansionPasses(mlir::OpPassManager &pm);

/// All three.
void addSchedulePasses(mlir::OpPassManager &pm, const BackendOptions &options);

} // namespace tilec

#endif // TILEC_COMPILER_DRIVER_PIPELINE_H
