#include "compiler/jit/JitKernel.h"

#include "compiler/analysis/Wording.h"
#include "compiler/driver/Isolation.h"
#include "runtime/api/Compiler.h"
#include "runtime/plan/GpuDevice.h"
#include "runtime/support/Interrupt.h"

namespace tilec {

using namespace driver;
using jit::JitKernel;

/// The simulator needs no cubin, but only ptxas knows of spills.
static Cubin chooseCubin(const Request &request) {
  return request.gpu || request.hearsWarnings ? Cubin::IfPossible : Cubin::Skip;
}

static std::string nameRunner(const Call &call, const tuning::Choice &choice) {
  return call.getKey() + formatChoice(choice);
}

JitKernel::~JitKernel() {
  for (const auto &[key, job] : tuners->jobs)
    job.wait();
  for (const std::shared_future<void> &job : tuners->rehearsals)
    job.wait();
}

Dispatcher::Selection JitKernel::select(const Call &call,
                                        const Request &request) {
  GpuDevice *gpu = request.gpu;
  auto getRunnerWith = [&](const tuning::Choice &choice) -> const Runner & {
    return getRunner(request, nameRunner(call, choice),
                     [&] { return compile(call, choice, request); });
  };
  // The interpreter takes the first valid constants, and has no schedule.
  if (!gpu && !options.simulates)
    return {getRunnerWith({})};
  if (const Runner *standIn = findStandIn(call, request))
    return {*standIn, /*isProvisional=*/true};

  bool wantsToMeasure = gpu && request.tune,
       measures = wantsToMeasure && !gpu->isCapturing(request.stream);
  tuning::Tuner &tuner = getTuner(call, gpu);
  tuning::Choice picked = tuner.pick(call), choice = picked;
  if (measures)
    choice = tuner.measure(call, *tuning::createTrack(*gpu, request.allocator),
                           request.stream);
  if (choice != picked)
    forgetSelections();
  const Runner &runner = getRunnerWith(choice);
  tuners->standIns.add(request, tuner, choice, runner);
  return {runner, /*isProvisional=*/wantsToMeasure && !measures};
}

/// A variant takes up to two jobs, each started by a call that finds the last
/// one ended: to count the candidates, and to compile the one that is picked.
const Runner *JitKernel::findStandIn(const Call &call, const Request &request) {
  GpuDevice *gpu = request.gpu;
  if (request.tune || !request.mayStandIn ||
      (gpu && gpu->isCapturing(request.stream)) || !request.mayStandIn())
    return nullptr;
  TunerEntry &entry = getEntry(call, gpu);
  std::optional<tuning::Choice> choice;
  if (entry.isMade)
    choice = entry.tuner->pick(call); // NOLINT(bugprone-unchecked-*)
  std::string key = choice ? nameRunner(call, *choice) : call.getKey();
  const Runner *standIn =
      hasRunner(request, key) ? nullptr : tuners->standIns.find(call, request);
  if (!standIn)
    return nullptr;

  tuning::Subject subject = getSubject(call, gpu);
  std::scoped_lock lock(tuners->mutex);
  std::shared_future<void> &job = tuners->jobs[{gpu, key}];
  if (job.valid())
    return hasEnded(job) ? nullptr : standIn;
  job = startInBackground([=, this, &entry, cubin = chooseCubin(request)] {
    if (choice)
      getVariantEntry({gpu, key}).makeAhead(subject.with(*choice), cubin);
    else
      entry.make(subject, gpu);
  });
  return standIn;
}

/// The job's copy of `call` outlives the caller's tensors and strings. A pick
/// reads neither.
void JitKernel::compileAhead(const Call &call, const Request &request) {
  GpuDevice *gpu = request.gpu;
  if (!gpu && !options.simulates)
    return;
  ForkScope forks(ForkScope::Delay);
  TunerEntry &entry = getEntry(call, gpu);
  tuning::Subject subject = getSubject(call, gpu);
  std::scoped_lock lock(tuners->mutex);
  std::erase_if(tuners->rehearsals, hasEnded);
  tuners->rehearsals.push_back(
      startInBackground([=, this, &entry, cubin = chooseCubin(request)] {
        tuning::Choice choice = entry.make(subject, gpu).pick(call);
        getVariantEntry({gpu, nameRunner(call, choice)})
            .makeAhead(subject.with(choice), cubin);
      }));
}

std::unique_ptr<JitKernel> JitKernel::derive(std::string_view how) const {
  return std::make_unique<JitKernel>(
      source, source->findKernel(getSignature().name + "." + std::string(how)),
      options);
}

std::string JitKernel::getPlace() const {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  return formatPlace(source->getLocation(context, getSignature().name));
}

tuning::Subject JitKernel::getSubject(const Call &call,
                                      const Device *gpu) const {
  CompileOptions chosen = options.compile;
  if (gpu)
    chosen.aimAt(*gpu, options.isTargetFixed);
  return {*source, getSignature(), call.getSpecialization(), chosen};
}

JitKernel::TunerEntry &JitKernel::getEntry(const Call &call,
                                           const GpuDevice *gpu) {
  std::scoped_lock lock(tuners->mutex);
  return tuners->entries[{gpu, call.getKey()}];
}

tuning::Tuner &JitKernel::TunerEntry::make(const tuning::Subject &subject,
                                           const GpuDevice *gpu) {
  std::unique_lock lock = awaitLock(making);
  if (!tuner)
    tuner.emplace(subject, gpu ? gpu->getName() : "",
                  gpu ? gpu->getProcessors() : kDefaultProcessors);
  isMade = true;
  return *tuner;
}

JitKernel::VariantEntry &JitKernel::getVariantEntry(const Key &key) {
  std::scoped_lock lock(tuners->mutex);
  return tuners->variants[key];
}

void JitKernel::VariantEntry::makeAhead(const tuning::Subject &subject,
                                        Cubin cubin) {
  std::unique_lock lock = awaitLock(making);
  if (!variant && !wasTaken)
    variant = subject.compile(cubin);
}

Variant JitKernel::VariantEntry::take(const tuning::Subject &subject,
                                      Cubin cubin) {
  std::unique_lock lock = awaitLock(making);
  wasTaken = true;
  std::optional<Variant> made = std::exchange(variant, std::nullopt);
  return made ? std::move(*made) : subject.compile(cubin);
}

tuning::Tuner &JitKernel::getTuner(const Call &call, const GpuDevice *gpu) {
  TunerEntry &entry = getEntry(call, gpu);
  return entry.isMade ? *entry.tuner // NOLINT(bugprone-unchecked-*)
                      : entry.make(getSubject(call, gpu), gpu);
}

Runner JitKernel::compile(const Call &call, const tuning::Choice &choice,
                          const Request &request) {
  tuning::Subject subject = getSubject(call, request.gpu).with(choice);
  if (Device *gpu = request.gpu; gpu || options.simulates) {
    Variant variant = getVariantEntry({gpu, nameRunner(call, choice)})
                          .take(subject, chooseCubin(request));
    return gpu ? loadRunner(*gpu, variant, request.sharers)
               : api::simulate(variant, source->isTriton());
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

std::unique_ptr<Dispatcher> api::derive(const Dispatcher &kernel,
                                        std::string_view how) {
  if (const auto *compiler = dynamic_cast<const JitKernel *>(&kernel))
    return compiler->derive(how);
  refuseToDerive(kernel, how);
}

void api::compileAhead(Dispatcher &kernel, const Call &call,
                       const Request &request) {
  if (auto *compiler = dynamic_cast<JitKernel *>(&kernel))
    compiler->compileAhead(call, request);
}

void api::stopBackground() { jit::stopBackground(); }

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
  for (const Signature &kernel : source->getKernels())
    kernels.push_back(std::make_unique<JitKernel>(source, kernel, options));
  return kernels;
}

} // namespace tilec
