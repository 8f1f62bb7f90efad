#ifndef TILEC_COMPILER_TARGETS_NVIDIA_GPU_H
#define TILEC_COMPILER_TARGETS_NVIDIA_GPU_H

#include "compiler/lower/Backend.h"

namespace tilec::nvidia {

/// On a module of device code that needs more than its GPU's least PTX.
inline constexpr llvm::StringLiteral kPtxVersionAttr = "nvidia.ptx_version";

/// On one for `sm_120` that needs `sm_120f`.
inline constexpr llvm::StringLiteral kFamilyAttr = "nvidia.family";

class Gpu final : public Backend {
public:
  Gpu(llvm::StringRef name, int capability, int leastPtxVersion,
      const Limits &limits)
      : Backend(name, limits), capability(capability),
        leastPtxVersion(leastPtxVersion) {}

  /// 90 for sm_90a.
  const int capability;
  /// 80 for PTX 8.0. A kernel asks for more only if it has newer instructions.
  const int leastPtxVersion;
  /// With it comes `stmatrix`.
  bool hasTma() const { return capability >= 90; }
  bool hasSetmaxnreg() const { return capability == 90 || capability == 100; }
  bool hasTensorMemory() const { return capability == 100; }
  bool hasWgmmaFor(tile::DotOp dot) const;
  bool hasTcgen05For(tile::DotOp dot) const;

  // Gpu.cpp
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
  llvm::FailureOr<std::string> emitLlvm(mlir::ModuleOp device) const override;
  llvm::FailureOr<std::string>
  emitAssembly(mlir::ModuleOp device) const override;

  // Tools.cpp
  llvm::StringRef getAssemblerName() const override;
  Binary assemble(llvm::StringRef assembly, DriverVersion driver,
                  bool isForDebugger) const override;
  std::string disassemble(llvm::StringRef binary) const override;
  std::vector<std::string> listTools() const override;
  bool hasMathLibrary() const override;
  std::vector<Finding> examineTools(DriverVersion driver) const override;

  // Trials.cpp
  std::optional<Probation> getProbation() const override;

  // Machines.cpp
  const Machine &getTypicalMachine() const override;

  // OfferMmas.cpp
  int64_t suggestWarps(llvm::ArrayRef<tile::DotOp> dots) const override;
  Offers<MmaOffer> listMmas(tile::DotOp dot, int64_t warps) const override;

  // OfferCopies.cpp
  Offers<tilegpu::CopyKind>
  listCopies(tile::AccessOpInterface access) const override;
};

/// The first is the default.
llvm::ArrayRef<Gpu> listGpus();
/// Null if there is no such one.
const Gpu *findGpu(llvm::StringRef name);

llvm::ArrayRef<Machine> listMachines();

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_GPU_H
