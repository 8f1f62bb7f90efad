#ifndef TILEC_COMPILER_LOWER_BACKEND_H
#define TILEC_COMPILER_LOWER_BACKEND_H

#include "compiler/target/Target.h"
#include "compiler/target/Tools.h"

#include "mlir/Pass/PassManager.h"
#include "runtime/support/CDriver.h"

namespace tilec {

namespace lower {
class Emitter;
class ThreadBuilder;
} // namespace lower

/// The symbol of the module that holds the device functions after lowering.
inline constexpr llvm::StringLiteral kDeviceModuleName = "device";

/// A target for which there is also code.
class Backend : public Target {
public:
  using Target::Target;

  /// From expanded `tilegpu` to a host function that launches the `llvm.func`s
  /// of a nested module, which is ready to translate.
  void addLoweringPasses(mlir::OpPassManager &pm) const;
  /// For the program that `b` is lowering.
  virtual std::unique_ptr<lower::Emitter>
  createEmitter(lower::ThreadBuilder &b) const = 0;
  /// Adds the dialects of the ops that such an emitter creates.
  virtual void addDeviceDialects(mlir::DialectRegistry &registry) const = 0;
  /// Teaches a context to translate that module.
  virtual void addTranslations(mlir::DialectRegistry &registry) const = 0;

  /// Both translate and optimise it, and return text.
  virtual llvm::FailureOr<std::string>
  emitLlvm(mlir::ModuleOp device) const = 0;
  virtual llvm::FailureOr<std::string>
  emitAssembly(mlir::ModuleOp device) const = 0;

  virtual CDriver getCDriver() const = 0;

  /// As messages call it.
  virtual llvm::StringRef getAssemblerName() const = 0;
  /// Both run a program of the vendor's, and throw its faults as `Error`.
  virtual Binary assemble(llvm::StringRef assembly, DriverVersion driver,
                          bool isForDebugger) const = 0;
  virtual std::string disassemble(llvm::StringRef binary) const = 0;

  /// The paths of the programs and libraries on which its code may depend.
  virtual std::vector<std::string> listTools() const = 0;
  /// Whether the library of precise functions is among them.
  virtual bool hasMathLibrary() const = 0;
  /// Which it would use, and what is wrong with them.
  virtual std::vector<Finding> examineTools(DriverVersion driver) const = 0;
  /// None if GPUs have run all that it emits.
  virtual std::optional<Probation> getProbation() const { return std::nullopt; }
};

} // namespace tilec

#endif // TILEC_COMPILER_LOWER_BACKEND_H
