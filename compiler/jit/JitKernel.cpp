#include "compiler/jit/JitKernel.h"

#include "compiler/driver/Isolation.h"
#include "compiler/driver/Variants.h"
#include "runtime/api/Compiler.h"
#include "runtime/cuda/CudaDevice.h"

namespace tilec {

using namespace driver;
using jit::JitKernel;

Dispatcher::Selection JitKernel::select(const Call &call,
                                        const Request &request) {
  Device *gpu =
      request.device == kCpu ? nullptr : &cuda::CudaDevice::get(request.device);
  return {getRunner(request.device, call.getKey(), [&] {
    return compile(call.getSpecialization(), getOptions(gpu), gpu);
  })};
}

CompileOptions JitKernel::getOptions(const Device *gpu) const {
  CompileOptions chosen = options.compile;
  if (gpu && !options.isTargetFixed)
    chosen.backend.target = &getTarget(gpu->getTarget());
  return chosen;
}

Runner JitKernel::compile(const Specialization &specialization,
                          const CompileOptions &chosen, Device *gpu) const {
  if (gpu || options.simulates) {
    Variant variant = getVariant(*source, getSignature(), specialization,
                                 chosen, gpu ? Cubin::IfPossible : Cubin::Skip);
    return gpu ? loadRunner(*gpu, variant) : api::simulate(variant);
  }
  std::shared_ptr<Compilation> compilation;
  runIsolated([&] {
    compilation = std::make_shared<Compilation>(*source, getSignature(),
                                                specialization, chosen);
  });
  return [compilation](const Call &call, Stream) {
    runIsolated([&] { compilation->interpret(call, kDefaultProcessors); });
  };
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
        Source::fromText(name, text, std::move(folders)));
  });
  Dispatchers kernels;
  for (const Signature &kernel : source->getProgram().getKernels())
    kernels.push_back(std::make_unique<JitKernel>(source, kernel, options));
  return kernels;
}

} // namespace tilec
