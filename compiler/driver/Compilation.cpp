#include "compiler/driver/Compilation.h"

#include "compiler/driver/Combinations.h"
#include "compiler/driver/Probation.h"
#include "compiler/host/TranslateHost.h"
#include "compiler/interpreter/Interpreter.h"
#include "dialects/tile/UserError.h"
#include "dialects/tilegpu/TileGPUOps.h"
#include "runtime/support/Interrupt.h"

#include "mlir/IR/Verifier.h"

#include <chrono>

using namespace mlir;

namespace tilec::driver {

/// A thread that spills less than this loses a few percent at most.
constexpr int kSteepSpillBytes = 256;

bool isVariableSet(const char *name) {
  const char *value = std::getenv(name);
  return value && StringRef(value) != "" && StringRef(value) != "0";
}

DriverVersion getDriverVersion(std::optional<CudaRelease> release) {
  if (!release)
    return std::nullopt;
  return llvm::VersionTuple(release->major, release->minor);
}

Binary runAssembler(StringRef assembly, const CompileOptions &options) {
  return options.backend.target->assemble(
      assembly, getDriverVersion(options.driver), options.backend.debug);
}

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << '\n';
  return text;
}

static std::string trimLines(StringRef text) { return text.rtrim('\n').str(); }

Compilation::Compilation(const Source &source, const Signature &kernel,
                         Specialization specialization, CompileOptions options)
    : source(source), kernel(kernel), specialization(std::move(specialization)),
      options(std::move(options)), context(MLIRContext::Threading::DISABLED) {
  context.printOpOnDiagnostic(false);
  DialectRegistry registry;
  this->options.backend.target->addTranslations(registry);
  context.appendDialectRegistry(registry);
  build();
}

void Compilation::remark(const Twine &text, bool isWarning) {
  remarks += (text + "\n").str();
  if (isWarning)
    warnings += (text + "\n").str();
  if (options.remarks)
    *options.remarks << text << '\n';
}

void Compilation::noteFigure(const Twine &text) {
  figures += (text + "\n").str();
  if (options.remarks && options.verbose)
    *options.remarks << text << '\n';
}

void Compilation::handleDiagnostics(StringRef stage,
                                    function_ref<LogicalResult()> action) {
  std::string text;
  SmallVector<std::pair<std::string, bool>> said;
  bool sawError = false, sawInternal = false;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    sawError |= isError;
    sawInternal |= isError && !tile::isUserError(diagnostic);
    said.emplace_back(source.render(diagnostic),
                      diagnostic.getSeverity() == DiagnosticSeverity::Warning);
    text += said.back().first;
  });
  bool hasFailed = failed(action()) || sawError;
  if (hasFailed && (sawInternal || !sawError))
    throw InternalError(trimLines((stage + " failed\n" + text).str()));
  if (hasFailed)
    throw CompileError(trimLines(text));
  for (const auto &[message, isWarning] : said)
    remark(trimLines(message), isWarning);
}

void Compilation::runStage(StringRef stage,
                           function_ref<LogicalResult()> action) {
  checkInterrupt();
  auto start = std::chrono::steady_clock::now();
  handleDiagnostics(stage, action);
  std::chrono::duration<double, std::milli> time =
      std::chrono::steady_clock::now() - start;
  if (options.remarks && options.verbose)
    *options.remarks << llvm::formatv("{0}: {1:f1} ms\n", stage, time.count());
}

void Compilation::build() {
  std::vector<Combination> combinations =
      listCombinations(kernel, specialization);
  auto attempt = [&](const Combination &combination, bool quietAsserts) {
    for (const auto &[name, value] : combination)
      specialization.constants[name] = value;
    frontend::BuildResult built = source.build(
        context, kernel.name, specialization,
        {quietAsserts, options.backend.getOverrides().called.value_or(1)});
    tile = std::move(built.module);
    return !built.failedAssert;
  };
  runStage("the front end", [&] {
    // If none is valid, say what is wrong with the first.
    if (combinations.size() == 1 ||
        llvm::none_of(combinations, [&](const Combination &combination) {
          return attempt(combination, /*quietAsserts=*/true);
        }))
      attempt(combinations.front(), /*quietAsserts=*/false);
    return tile ? verify(*tile) : failure();
  });
  if (!specialization.constants.empty())
    noteFigure("constants: " +
               llvm::join(llvm::map_range(specialization.constants,
                                          [](const auto &entry) {
                                            return entry.first + "=" +
                                                   formatConstant(entry.second);
                                          }),
                          " "));
}

static func::FuncOp getHostFunction(ModuleOp module) {
  return *module.getOps<func::FuncOp>().begin();
}

void CompileOptions::aimAt(const Device &device, bool keepsTarget) {
  driver = device.getDriverRelease();
  if (!keepsTarget)
    backend.target = &chooseTarget(device);
}

static ModuleOp getDeviceModule(ModuleOp module) {
  if (auto device = module.lookupSymbol<ModuleOp>(kDeviceModuleName))
    return device;
  throw InternalError("lowering left no device module");
}

func::FuncOp Compilation::getKernel() const { return getHostFunction(*tile); }

static interpreter::Tensor toTensor(const TensorView &tensor) {
  return {std::bit_cast<void *>(tensor.address),
          {tensor.strides.begin(), tensor.strides.begin() + tensor.rank}};
}

static SmallVector<interpreter::Argument> getArguments(func::FuncOp function,
                                                       const Call &call) {
  const Signature &kernel = call.getSignature();
  SmallVector<interpreter::Argument> arguments;
  for (BlockArgument argument : function.getArguments()) {
    int parameter = kernel.find(tile::getArgumentName(argument));
    if (kernel.parameters[parameter].isList) {
      interpreter::List members;
      for (const TensorView &member : call.getTensors(parameter))
        members.push_back(
            {toTensor(member),
             {member.getShape().begin(), member.getShape().end()}});
      arguments.emplace_back(std::move(members));
    } else if (const TensorView *tensor = call.getTensor(parameter)) {
      arguments.emplace_back(toTensor(*tensor));
    } else {
      arguments.emplace_back(interpreter::Scalar{
          call.isBound(parameter) ? call.getBits(parameter) : 0});
    }
  }
  return arguments;
}

/// The interpreter relies on no proof that they are stored whole.
static void zeroFreshOutputs(const Call &call) {
  for (int i = 0; i < std::ssize(call.getSignature().parameters); ++i)
    for (const TensorView &tensor : call.getTensors(i))
      if (tensor.isFresh)
        forEachRun(tensor, [](uint64_t address, size_t bytes) {
          std::memset(std::bit_cast<void *>(address), 0, bytes);
        });
}

void Compilation::interpretRanks(ArrayRef<Call> calls, uint32_t processors,
                                 raw_ostream *output) {
  func::FuncOp function = getKernel();
  auto ranks = llvm::map_to_vector<1>(
      calls, [&](const Call &call) { return getArguments(function, call); });
  // A context's diagnostics go to one handler, so its runs take turns.
  std::unique_lock lock = awaitLock(interpreting);
  for (const Call &call : calls)
    zeroFreshOutputs(call);
  bool blamesArguments = false;
  try {
    handleDiagnostics("the interpreter", [&] {
      return interpreter::interpretRanks(
          function, ranks, {processors, output, &blamesArguments});
    });
  } catch (const CompileError &error) {
    // What fails now is the call, as it would on a device.
    if (blamesArguments)
      throw ValueError(error.what());
    throw Error(error.what());
  }
}

void Compilation::runPasses(ModuleOp module, StringRef stage,
                            function_ref<void(OpPassManager &)> add) {
  PassManager pm(&context);
  pm.enableVerifier(isVariableSet("TILEC_VERIFY"));
  if (isVariableSet("TILEC_DUMP"))
    pm.enableIRPrinting(
        nullptr, [](Pass *, Operation *) { return true; },
        /*printModuleScope=*/false);
  add(pm);
  runStage(stage, [&] { return pm.run(module); });
}

Compilation::OwningModule Compilation::schedule() {
  OwningModule module = tile->clone();
  runPasses(*module, "scheduling",
            [&](OpPassManager &pm) { addSchedulePasses(pm, options.backend); });
  return module;
}

Compilation::OwningModule Compilation::lower() {
  OwningModule module = schedule();
  runPasses(*module, "lowering", [&](OpPassManager &pm) {
    options.backend.target->addLoweringPasses(pm);
  });
  return module;
}

std::string Compilation::emitTile() { return print(*tile); }

std::string Compilation::emitTileGpu() { return print(*schedule()); }

std::string Compilation::emitLlvm() {
  OwningModule module = lower();
  ModuleOp device = getDeviceModule(*module);
  FailureOr<std::string> text;
  runStage("LLVM", [&] {
    text = options.backend.target->emitLlvm(device);
    return LogicalResult(text);
  });
  return text.value_or("");
}

Variant Compilation::finish(Cubin cubin) {
  OwningModule module = lower();
  ModuleOp device = getDeviceModule(*module);
  func::FuncOp host = getHostFunction(*module);
  host.walk([&](tilegpu::LaunchOp launch) {
    gridPlaces[launch.getFunction()] = launch.getLoc();
  });

  Variant variant;
  variant.specialization = specialization;
  variant.target = options.backend.target->getName();
  runStage("LLVM", [&] {
    FailureOr<plan::LaunchPlan> plan =
        host::translateHost(host, kernel, [&](Location at, StringRef message) {
          return source.render(at, message);
        });
    FailureOr<std::string> text = options.backend.target->emitAssembly(device);
    if (failed(plan) || failed(text))
      return failure();
    variant.plan = std::move(*plan);
    variant.ptx = std::move(*text);
    return success();
  });
  try {
    assemble(variant, cubin);
  } catch (const RefusedAssembly &error) {
    // Only the user's own PTX is not ours to answer for.
    std::string places;
    tile->walk([&](tile::PtxOp op) {
      places += "\n" + source.render(op.getLoc(), "it may be this",
                                     DiagnosticSeverity::Note);
    });
    if (!places.empty())
      throw CompileError(trimLines(error.what()) + places);
    throw InternalError(error.what());
  }
  variant.remarks = remarks;
  variant.figures = figures;
  variant.warnings = trimLines(warnings);
  return variant;
}

void Compilation::assemble(Variant &variant, Cubin cubin) {
  if (cubin == Cubin::Skip && !isVariableSet("TILEC_ASSEMBLE"))
    return;
  StringRef assembler = options.backend.target->getAssemblerName();
  Binary binary;
  try {
    runStage(assembler, [&] {
      binary = runAssembler(variant.ptx, options);
      return success();
    });
  } catch (const NoAssembler &) {
    if (cubin == Cubin::Require)
      throw;
  }
  variant.cubin = std::move(binary.bytes);

  auto remarkOn = [&](StringRef function, const std::string &message,
                      bool isWarning) {
    LocationAttr grid = gridPlaces.lookup(function);
    remark(source.render(grid ? Location(grid) : getKernel().getLoc(), message,
                         isWarning ? DiagnosticSeverity::Warning
                                   : DiagnosticSeverity::Remark),
           isWarning);
  };
  for (const FunctionReport &report : binary.functions) {
    noteFigure(
        llvm::formatv("{0}: {1} registers, {2} bytes of stack, {3} bytes "
                      "of spill stores, {4} bytes of spill loads",
                      report.name, report.registers, report.stack,
                      report.spillStores, report.spillLoads));
    if (report.spillStores > 0)
      remarkOn(report.name,
               llvm::formatv("this grid's values do not fit in registers, and "
                             "each thread spills "
                             "{0} bytes; smaller tiles may be faster",
                             report.spillStores),
               report.spillStores >= kSteepSpillBytes);
  }
  for (const Slowdown &slowdown : binary.slowdowns)
    remarkOn(slowdown.function,
             assembler.str() + " made this slower: " + slowdown.message,
             slowdown.isSteep);
}

} // namespace tilec::driver
