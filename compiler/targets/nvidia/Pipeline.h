#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PIPELINE_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PIPELINE_H

#include "compiler/schedule/Overrides.h"
#include "compiler/schedule/Target.h"

#include "mlir/Pass/PassManager.h"

namespace tilec {

struct BackendOptions {
  const Target *target = kTargets.data();
  /// Text that `parseScheduleOverrides` accepts.
  std::string schedule;
  /// Keep the `assert`s of device code.
  bool debug = false;
};

/// The symbol of the module that holds the device functions after lowering.
inline constexpr llvm::StringLiteral kDeviceModuleName = "device";

/// From the front end's `tile` to scheduled `tilegpu`. `pm` runs on a module.
void addSchedulePasses(mlir::OpPassManager &pm, const BackendOptions &options);

/// The first two parts of that. They leave `tile`, with the schedule recorded
/// in attributes.
void addSimplifyPasses(mlir::OpPassManager &pm, const BackendOptions &options);
void addChoicePasses(mlir::OpPassManager &pm, const BackendOptions &options);

/// From scheduled `tilegpu` to a host function that launches the `llvm.func`s
/// of a nested module. That module has line tables, and is ready to translate.
void addLoweringPasses(mlir::OpPassManager &pm);

} // namespace tilec

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PIPELINE_H
