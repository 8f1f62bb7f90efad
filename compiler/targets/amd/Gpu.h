#ifndef TILEC_COMPILER_TARGETS_AMD_GPU_H
#define TILEC_COMPILER_TARGETS_AMD_GPU_H

#include "compiler/lower/Backend.h"

namespace tilec::amd {

class Gpu final : public Backend {
public:
  using Backend::Backend;

  /// With it come wide loads to LDS, transposing reads, twice the banks and
  /// deeper MFMAs. Its 8-bit floats are the usual ones, and not FNUZ.
  bool isGfx950() const { return getName() == "gfx950"; }

  // Gpu.cpp
  const Machine &getTypicalMachine() const override;
  void addDialects(mlir::DialectRegistry &registry) const override;
  tilegpu::GpuAttr getAttr(mlir::MLIRContext *context) const override;
  llvm::SmallVector<tilegpu::RolesAttr>
  listRoles(mlir::MLIRContext *context, int64_t warps, int64_t itemCtas,
            int64_t resident, bool withIssuers) const override;
  BufferTraffic estimateTraffic(const tilegpu::Layout &layout,
                                tilegpu::BufferType buffer) const override;
  std::unique_ptr<lower::Emitter>
  createEmitter(lower::ThreadBuilder &b) const override;
  CDriver getCDriver() const override;
  void addDeviceDialects(mlir::DialectRegistry &registry) const override;
  void addTranslations(mlir::DialectRegistry &registry) const override;

  // Offers.cpp
  int64_t suggestWarps(llvm::ArrayRef<tile::DotOp> dots) const override;
  Offers<MmaOffer> listMmas(tile::DotOp dot, int64_t warps) const override;
  Offers<tilegpu::CopyKind>
  listCopies(tile::AccessOpInterface access) const override;
  bool dividesCopy(tilegpu::BufferType buffer, int64_t warps) const override;

  // Tools.cpp
  llvm::FailureOr<std::string> emitLlvm(mlir::ModuleOp device) const override;
  llvm::FailureOr<std::string>
  emitAssembly(mlir::ModuleOp device) const override;
  llvm::StringRef getAssemblerName() const override;
  Binary assemble(llvm::StringRef assembly, DriverVersion driver,
                  bool isForDebugger) const override;
  std::string disassemble(llvm::StringRef binary) const override;
  std::vector<std::string> listTools() const override;
  bool hasMathLibrary() const override;
  std::vector<Finding> examineTools(DriverVersion driver) const override;

  // Trials.cpp
  std::optional<Probation> getProbation() const override;
};

llvm::ArrayRef<Gpu> listGpus();
/// Null if there is no such one.
const Gpu *findGpu(llvm::StringRef name);

llvm::ArrayRef<Machine> listMachines();

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_GPU_H
