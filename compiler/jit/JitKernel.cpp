#include "compiler/jit/JitKernel.h"

#include "compiler/analysis/Wording.h"
#include "compiler/driver/Isolation.h"
#include "runtime/api/Compiler.h"
#include "runtime/plan/GpuDevice.h"
#include "runtime/support/Interrupt.h"

namespace tilec {

using namespace driver;
using jit::JitKernel;

Dispatcher::Selection JitKernel::select(const Call &call,
                                        const Request &request) {
  GpuDevice *gpu = request.gpu;
  // The interpreter takes the first valid constants, and has no schedule.
  tuning::Choice choice;
  bool wantsToMeasure = gpu && request.tune,
       measures = wantsToMeasure && !gpu->isCapturing(request.stream);
  if (gpu || options.simulates) {
    tuning::Tuner &tuner = getTuner(call, gpu);
    tuning::Choice picked = tuner.pick(call);
    choice =
        measures
            ? tuner.measure(call, *tuning::createTrack(*gpu, request.allocator),
                            request.stream)
            : picked;
    if (choice != picked)
      forgetSelections();
  }
  return {getRunner(request, call.getKey() + formatChoice(choice),
                    [&] {
                      return compile(getSubject(call, gpu).with(choice),
                                     request);
                    }),
          /*isProvisional=*/wantsToMeasure && !measures};
}

std::string JitKernel::getPlace() const {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  return formatPlace(
      source->getProgram().getLocation(context, getSignature().name));
}

tuning::Subject JitKernel::getSubject(const Call &call,
                                      const Device *gpu) const {
  CompileOptions chosen = options.compile;
  if (gpu)
    chosen.aimAt(*gpu, options.isTargetFixed);
  return {*source, getSignature(), call.getSpecialization(), chosen};
}

tuning::Tuner &JitKernel::getTuner(const Call &call, const GpuDevice *gpu) {
  std::unique_lock lock(tuners->mutex);
  TunerEntry &entry = tuners->entries[{gpu, call.getKey()}];
  lock.unlock();
  std::unique_lock making = awaitLock(entry.making);
  if (!entry.tuner)
    entry.tuner.emplace(getSubject(call, gpu), gpu ? gpu->getName() : "",
                        gpu ? gpu->getProcessors() : kDefaultProcessors);
  return *entry.tuner;
}

Runner JitKernel::compile(const tuning::Subject &subject,
                          const Request &request) const {
  if (Device *gpu = request.gpu; gpu || options.simulates) {
    // The simulator needs no cubin, but only ptxas knows of spills.
    Variant variant = subject.compile(
        gpu || request.hearsWarnings ? Cubin::IfPossible : Cubin::Skip);
    return gpu ? loadRunner(*gpu, variant, request.sharers)
               : api::simulate(variant);
  }
  std::shared_ptr<Compilation> compilation;
  runIsolated([&] {
    compilation = std::make_shared<Compilation>(
        *source, getSignature(), subject.specialization, subject.options);
  });
  return {[compilation](const Call &call, Stream, Allocator *) {
    runIsolated([&] { compilation->interpret(call, kDefaultProcessors); });
  }};
}

static jit::JitOptions readOptions(const TilecOptions &given) {
  llvm::StringRef target = given.target, schedule = given.schedule;
  if (llvm::Error error = parseScheduleOverrides(schedule).takeError())
    throw ValueError("error: " + toString(std::move(error)));
  jit::JitOptions options{
      .compile = {.backend = {.schedule = schedule.str(),
                              .debug = given.debug != 0},
                  .remarks = given.verbose ? &llvm::errs() : nullptr,
                  .verbose = given.verbose != 0},
      .isTargetFixed = !target.empty(),
      .simulates = given.simulate != 0};
  if (options.isTargetFixed)
    options.compile.backend.target = &getTarget(target);
  return options;
}

api::Dispatchers api::openSource(const std::string &name, std::string_view text,
                                 const TilecOptions &given) {
  jit::JitOptions options = readOptions(given);
  std::vector<std::string> folders;
  for (llvm::StringRef folder : llvm::split(given.includePath, ':'))
    if (!folder.empty())
      folders.push_back(folder.str());
  std::shared_ptr<const Source> source;
  runIsolated([&] {
    source = std::make_shared<Source>(
        Source::fromText(name, text, {std::move(folders)}));
  });
  Dispatchers kernels;
  for (const Signature &kernel : source->getProgram().getKernels())
    kernels.push_back(std::make_unique<JitKernel>(source, kernel, options));
  return kernels;
}

} // namespace tilec
