#ifndef TILEC_COMPILER_DRIVER_TARGETS_H
#define TILEC_COMPILER_DRIVER_TARGETS_H

#include "compiler/lower/Backend.h"

/// The list of targets, and of the machines that the cost model knows.
namespace tilec::driver {

/// The first is the default.
llvm::SmallVector<const Backend *> listTargets();
/// Their names, with commas.
std::string formatTargets();
/// Null if there is no such one.
const Backend *findTarget(llvm::StringRef name);
/// Throws an `Error` that lists the targets if there is no such one.
const Backend &getTarget(llvm::StringRef name);

llvm::ArrayRef<Machine> listMachines();
/// The machine whose name is part of `gpu`, such as `NVIDIA H200`. Failing
/// that, one that is typical of `target`.
const Machine &findMachine(llvm::StringRef gpu, const Target &target);

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_TARGETS_H
