/// One variant of a kernel on its way from source to a cubin.
///
///   Compilation compilation(source, kernel, call.getSpecialization(),
///   options); Executable executable(device, compilation.finish());
///
/// The user's faults are thrown as `Error`, and tilec's own as `InternalError`.
/// Two environment variables help to find the latter: `TILEC_VERIFY` verifies
/// the IR after every pass, and `TILEC_DUMP` prints it.

#ifndef TILEC_COMPILER_DRIVER_COMPILATION_H
#define TILEC_COMPILER_DRIVER_COMPILATION_H

#include "compiler/driver/Pipeline.h"
#include "compiler/driver/Source.h"
#include "runtime/plan/Executable.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::driver {

class InternalError : public std::logic_error {
public:
  using std::logic_error::logic_error;
};

/// What `processors()` gives where there is no GPU to ask: an H100's count.
inline constexpr uint32_t kDefaultProcessors = 132;

struct CompileOptions {
  BackendOptions backend;
  /// Takes warnings and remarks, if it is set.
  llvm::raw_ostream *remarks = nullptr;
  /// Also sends there the constants, each stage's time, and ptxas's figures.
  bool verbose = false;
  /// That of the GPU which is to run the code, if there is one.
  std::optional<CudaRelease> driver = std::nullopt;

  /// Compiles for `device`, and with `keepsTarget` only for its driver.
  void aimAt(const Device &device, bool keepsTarget);
};

/// A release of CUDA, as a back end takes it.
DriverVersion getDriverVersion(std::optional<CudaRelease> release);

/// Runs the assembler of the target of `options`.
Binary runAssembler(llvm::StringRef assembly, const CompileOptions &options);

/// Whether an environment variable is there, and neither empty nor 0.
bool isVariableSet(const char *name);

/// Whether `Compilation::finish` runs ptxas.
enum class Cubin : uint8_t {
  Skip,
  /// Without one, the driver compiles the PTX.
  IfPossible,
  Require
};

class Compilation {
public:
  /// Picks the `tune` constants that `specialization` leaves open, and builds
  /// the kernel in the `tile` dialect. `source` must outlive this.
  Compilation(const Source &source, const Signature &kernel,
              Specialization specialization, CompileOptions options = {});

  /// The kernel as the front end built it.
  mlir::func::FuncOp getKernel() const;

  /// Runs the kernel on tensors in host memory. Threads take turns. `print`
  /// writes to `output`, or else to standard output.
  void interpret(const Call &call, uint32_t processors,
                 llvm::raw_ostream *output = nullptr) {
    interpretRanks(call, processors, output);
  }
  /// The same, with a call for each rank.
  void interpretRanks(llvm::ArrayRef<Call> calls, uint32_t processors,
                      llvm::raw_ostream *output = nullptr);

  /// Each of these starts from the `tile` dialect.
  std::string emitTile();
  std::string emitTileGpu();
  std::string emitLlvm();
  Variant finish(Cubin cubin);

  /// Assembles `variant.ptx`, which may have been edited.
  void assemble(Variant &variant, Cubin cubin);

private:
  using OwningModule = mlir::OwningOpRef<mlir::ModuleOp>;

  void build();
  OwningModule schedule();
  OwningModule lower();
  void runPasses(mlir::ModuleOp module, llvm::StringRef stage,
                 llvm::function_ref<void(mlir::OpPassManager &)> add);
  /// Runs `action`, passes on its remarks and throws its errors.
  void handleDiagnostics(llvm::StringRef stage,
                         llvm::function_ref<llvm::LogicalResult()> action);
  /// The same, for a stage whose time is worth reporting.
  void runStage(llvm::StringRef stage,
                llvm::function_ref<llvm::LogicalResult()> action);
  /// A warning is a remark on a steep loss of speed, which callers hear of.
  void remark(const llvm::Twine &text, bool isWarning);
  /// Says something of the code, under `verbose`.
  void noteFigure(const llvm::Twine &text);

  const Source &source;
  const Signature &kernel;
  Specialization specialization;
  CompileOptions options;
  mlir::MLIRContext context;
  OwningModule tile;
  std::timed_mutex interpreting;
  /// What has been said so far, for the variant to keep.
  std::string remarks, figures, warnings;
  /// Of each device function's grid.
  llvm::StringMap<mlir::LocationAttr> gridPlaces;
};

} // namespace tilec::driver

#endif // TILEC_COMPILER_DRIVER_COMPILATION_H
