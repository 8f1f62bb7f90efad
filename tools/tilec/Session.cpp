#include "tools/tilec/Session.h"

#include "compiler/driver/Variants.h"
#include "compiler/tuning/Winners.h"
#include "runtime/store/Files.h"
#include "tools/tilec/Files.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace tilec::cli {

using driver::Cubin;

static driver::CompileOptions getCompileOptions(const Options &options) {
  driver::CompileOptions result{
      .backend = {.schedule = options.schedule, .debug = options.debug},
      .remarks = &llvm::errs(),
      .verbose = options.verbose};
  if (llvm::Error error = parseScheduleOverrides(options.schedule).takeError())
    throw UsageError("error: --schedule: " + toString(std::move(error)));
  try {
    if (!options.target.empty())
      result.backend.target = &driver::getTarget(options.target);
  } catch (const Error &error) {
    throw UsageError(error.what());
  }
  return result;
}

Session::Session(const Options &options, bool isDraft)
    : options(options), compileOptions(getCompileOptions(options)),
      bindings(splitBindings(options.bindings)) {
  std::string bytes = options.text ? *options.text : readProgram(options.file);
  if (!isArtifact(options.file, bytes)) {
    source = (isDraft ? driver::Source::fromDraft : driver::Source::fromText)(
        options.file, bytes, {options.includePaths});
    kernels = source->getKernels();
    return;
  }
  compiled = readArtifact(options.file, bytes);
  for (const CompiledKernel &kernel : compiled)
    kernels.push_back(kernel.signature);
  for (auto [option, isGiven] :
       {std::pair("--target", !options.target.empty()),
        std::pair("--schedule", !options.schedule.empty()),
        std::pair("--debug", options.debug),
        std::pair("--ptx", !options.editedPtx.empty()),
        std::pair("--tune", options.tune), std::pair("--check", options.check)})
    if (isGiven)
      getSource(option);
}

const driver::Source &Session::getSource(llvm::StringRef what) const {
  if (!source)
    throw UsageError("error: " + what.str() + " needs source, and '" +
                     options.file + "' is compiled already");
  return *source;
}

/// Without its derivatives it would do nothing, so it has all but those that
/// the command line sets to `None`.
const Signature &Session::findDerived(llvm::StringRef name) const {
  auto [entry, isNew] = derived.try_emplace(name, source->findKernel(name));
  const Signature &original = source->findKernel(name.split('.').first);
  for (Parameter &parameter : entry->second.parameters) {
    auto isOfOptional = [&](const Parameter &other) {
      return other.optional && parameter.name.ends_with(other.name) &&
             llvm::none_of(bindings, [&](Binding binding) {
               return binding.name == other.name && binding.value != "None";
             });
    };
    auto isNone = [&](Binding binding) {
      return binding.name == parameter.name && binding.value == "None";
    };
    if (isNew && parameter.optional)
      parameter.optional = llvm::any_of(original.parameters, isOfOptional) ||
                           llvm::any_of(bindings, isNone);
  }
  return entry->second;
}

const Signature &Session::findKernel(llvm::StringRef name) const {
  if (source && name.contains('.'))
    return findDerived(name);
  auto names = llvm::map_to_vector(
      kernels, [](const Signature &kernel) { return kernel.name; });
  return kernels[tilec::findKernel(options.file, names, name)];
}

void Session::withWorkload(const Signature &kernel,
                           llvm::function_ref<void(Workload &)> command,
                           llvm::ArrayRef<Signature> among) const {
  // A name goes to the kernels that have it. If none does, the first says so.
  std::vector<Binding> own = bindings;
  std::erase_if(own, [&](const Binding &binding) {
    auto hasName = [&](const Signature &other) {
      return other.find(binding.name) >= 0;
    };
    return !among.empty() && !hasName(kernel) &&
           (llvm::any_of(among, hasName) || kernel.name != among.front().name);
  });
  try {
    Workload workload(kernel, own, options.world);
    command(workload);
  } catch (const ArgumentError &error) {
    if (source)
      throw source->locate(kernel, error);
    throw Error(options.file + ": error: " + error.what());
  }
}

Choice Session::getDefaults(const Call &call, const Device *device) const {
  Choice choice{call.getSpecialization(), compileOptions};
  if (device)
    choice.options.aimAt(*device, /*keepsTarget=*/!options.target.empty());
  return choice;
}

tuning::Tuner &Session::getTuner(const Call &call, const Device *device) const {
  const Signature &kernel = findKernel(call.getSignature().name);
  auto [specialization, chosen] = getDefaults(call, device);
  std::string name;
  uint32_t processors = chosen.backend.target->getTypicalMachine().processors;
  // Edited PTX needs the very choice that `--emit ptx` made.
  if (device && options.editedPtx.empty()) {
    const auto *gpu = dynamic_cast<const GpuDevice *>(device);
    name = gpu ? gpu->getName() : "";
    processors =
        options.processors ? options.processors : device->getProcessors();
  }
  return tuners
      .try_emplace(
          kernel.name + " " + call.getKey(),
          tuning::Subject{getSource("tuning"), kernel, specialization, chosen},
          name, processors)
      .first->second;
}

Choice Session::choose(const Call &call, const Device *device) const {
  // With no extent to go by, the author's first candidate stands if it can.
  if (!device && tuning::getShapeClass(call).empty()) {
    Choice defaults = getDefaults(call, device);
    bool hasRivals = std::ranges::any_of(
        call.getSignature().parameters, [&](const Parameter &parameter) {
          return parameter.defaults.size() > 1 &&
                 !defaults.specialization.constants.contains(parameter.name);
        });
    if (!hasRivals ||
        !tuning::spillsAtFirst({getSource("compiling"), call.getSignature(),
                                defaults.specialization, defaults.options}))
      return defaults;
  }
  tuning::Tuner &tuner = getTuner(call, device);
  tuning::Subject settled = tuner.getSubject().with(tuner.pick(call));
  return {settled.specialization, settled.options};
}

driver::Compilation Session::startCompiling(const Signature &kernel,
                                            const Choice &choice) const {
  return {getSource("compiling"), kernel, choice.specialization,
          choice.options};
}

Variant Session::compile(const Signature &kernel, const Choice &choice,
                         Cubin cubin) const {
  return driver::getVariant(getSource("compiling"), kernel,
                            choice.specialization, choice.options, cubin);
}

Variant Session::getVariant(const Call &call, const Device &device,
                            Cubin cubin) const {
  const Signature &kernel = findKernel(call.getSignature().name);
  if (!source)
    return compiled[&kernel - kernels.data()].findVariant(call, &device);
  Choice choice = choose(call, &device);
  return options.editedPtx.empty() ? compile(kernel, choice, cubin)
                                   : assembleEditedPtx(kernel, choice, cubin);
}

Variant Session::assembleEditedPtx(const Signature &kernel,
                                   const Choice &choice, Cubin cubin) const {
  driver::Compilation compilation = startCompiling(kernel, choice);
  Variant variant = compilation.finish(Cubin::Skip);
  llvm::StringSet<> functions;
  for (const plan::Step &step : variant.plan.steps)
    if (const auto *launch = std::get_if<plan::Launch>(&step))
      functions.insert(launch->function);
  if (functions.size() != 1)
    throw Error("error: --ptx needs a kernel with one grid, and this one has " +
                std::to_string(functions.size()));
  variant.ptx = readFile(options.editedPtx)->getBuffer();
  compilation.assemble(variant, cubin);
  return variant;
}

void Session::refuseToOverwriteSource(const std::string &path) const {
  if (llvm::sys::fs::equivalent(path, options.file))
    throw UsageError("error: writing '" + path + "' would destroy the source");
}

} // namespace tilec::cli
