/// `tilec compile`.

#include "compiler/driver/Targets.h"
#include "compiler/host/c/EmitC.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Session.h"

#include "llvm/Support/Path.h"

namespace tilec::cli {
namespace {

using driver::Cubin;

/// Each doubles the variants, so any further ones are taken to be `None`.
constexpr size_t kMostOpenOptionals = 3;

/// The optional tensors that the command line says nothing of.
std::vector<int> findOpenOptionals(const Workload &workload) {
  std::vector<int> open;
  for (auto [i, parameter] : llvm::enumerate(workload.getKernel().parameters))
    if (parameter.optional && !workload.isGiven(parameter.name) &&
        open.size() < kMostOpenOptionals)
      open.push_back(static_cast<int>(i));
  return open;
}

/// The same constants, for any strides, alignment and overlap.
Specialization generalize(Specialization specialization, const Call &call) {
  for (auto &[name, facts] : specialization.tensors)
    facts = {
        .alignment =
            getInfo(call.getElementType(call.getSignature().find(name))).bytes};
  specialization.mayOverlap = true;
  return specialization;
}

/// Adds the variant that `call` names, and the fully general one.
void addVariants(const Session &session, const Call &call,
                 CompiledKernel &kernel) {
  Choice choice = session.choose(call, nullptr);
  std::vector<Variant> variants{
      session.compile(kernel.signature, choice, Cubin::Require)};
  choice.specialization = generalize(variants.front().specialization, call);
  // That a fallback is slow is no news.
  if (!choice.options.verbose)
    choice.options.remarks = nullptr;
  if (choice.specialization != variants.front().specialization)
    variants.push_back(
        session.compile(kernel.signature, choice, Cubin::Require));

  // Later GPUs run sm_80's PTX, but most have less shared memory.
  const Backend &smaller = driver::getTarget("sm_86");
  bool needsSmaller =
      choice.options.backend.target->getName() == "sm_80" &&
      llvm::any_of(variants, [&](const Variant &variant) {
        return variant.plan.getSharedBytes() > smaller.getLimits().sharedBytes;
      });
  choice.options.backend.target = &smaller;
  for (const Variant &variant : variants) {
    kernel.variants.push_back(variant);
    choice.specialization = variant.specialization;
    if (needsSmaller)
      kernel.variants.push_back(
          session.compile(kernel.signature, choice, Cubin::Require));
  }
}

/// Adds variants for each choice of the optional tensors.
void addVariants(const Session &session, const Workload &workload,
                 CompiledKernel &kernel) {
  std::vector<int> open = findOpenOptionals(workload);
  // A Triton kernel's one optional tensor is for its survey.
  if (session.getSource("compiling").isTriton())
    open.clear();
  // A kernel may refuse some of its optional tensors without others.
  std::exception_ptr refusal;
  for (size_t chosen = 0; chosen < size_t{1} << open.size(); ++chosen) {
    std::vector<int> present;
    for (auto [bit, parameter] : llvm::enumerate(open))
      if (chosen >> bit & 1)
        present.push_back(parameter);
    try {
      addVariants(session, workload.bindForCompiling(present), kernel);
    } catch (const CompileError &) {
      refusal = refusal ? refusal : std::current_exception();
    } catch (const ArgumentError &) {
      refusal = refusal ? refusal : std::current_exception();
    }
  }
  if (kernel.variants.empty())
    std::rethrow_exception(refusal);
}

CompiledKernel compileAhead(const Session &session, Workload &workload) {
  CompiledKernel kernel{workload.getKernel(), {}};
  addVariants(session, workload, kernel);
  // Emitted C has no way to take multicast addresses.
  const Options &options = session.getOptions();
  if (!options.noMulticast && options.emit != "c" && workload.useMulticast())
    addVariants(session, workload, kernel);
  kernel.makeConstantsDefault();
  return kernel;
}

std::vector<CompiledKernel> compileAhead(const Session &session,
                                         llvm::ArrayRef<Signature> kernels) {
  std::vector<CompiledKernel> compiled;
  for (const Signature &kernel : kernels)
    session.withWorkload(
        kernel,
        [&](Workload &workload) {
          compiled.push_back(compileAhead(session, workload));
        },
        kernels);
  return compiled;
}

/// Those that `--kernel` lists.
std::vector<Signature> findKernels(const Session &session) {
  std::vector<Signature> kernels;
  llvm::SmallPtrSet<const Signature *, 4> seen;
  for (llvm::StringRef name : llvm::split(session.getOptions().kernel, ','))
    if (const Signature &kernel = session.findKernel(name);
        seen.insert(&kernel).second)
      kernels.push_back(kernel);
  return kernels;
}

/// One stage of the one variant that the command line names.
std::string emitStage(const Session &session, llvm::StringRef stage) {
  const Signature &kernel = session.findKernel(session.getOptions().kernel);
  std::string output;
  session.withWorkload(kernel, [&](Workload &workload) {
    if (!session.getOptions().noMulticast)
      workload.useMulticast();
    Choice choice = session.choose(workload.bindForCompiling(), nullptr);
    if (stage == "tile")
      output = session.startCompiling(kernel, choice).emitTile();
    else if (stage == "tilegpu")
      output = session.startCompiling(kernel, choice).emitTileGpu();
    else if (stage == "llvm")
      output = session.startCompiling(kernel, choice).emitLlvm();
    else if (stage == "ptx")
      output = session.compile(kernel, choice, Cubin::Skip).ptx;
    else
      output = session.compile(kernel, choice, Cubin::Require).cubin;
    if (stage == "sass")
      output = choice.options.backend.target->disassemble(output);
  });
  return output;
}

/// Writes PATH.c and PATH.h, or one text to standard output.
void writeC(const Session &session, llvm::StringRef path) {
  const Options &options = session.getOptions();
  bool isPiped = path == "-";
  if (!path.consume_back(".c"))
    path.consume_back(".h");
  std::string stem = (isPiped ? llvm::sys::path::stem(options.file)
                              : llvm::sys::path::filename(path))
                         .str();
  if (!isPiped && stem.find_first_of("\"\n") != std::string::npos)
    throw UsageError("error: C cannot include a header named '" + stem + ".h'");
  std::string source = path.str() + ".c", header = path.str() + ".h";
  session.refuseToOverwriteSource(source);
  session.refuseToOverwriteSource(header);
  std::vector<CompiledKernel> kernels = compileAhead(
      session, options.kernel.empty() && !session.getKernels().empty()
                   ? session.getKernels().vec()
                   : findKernels(session));
  // All the variants are for one driver.
  const Backend &target =
      kernels.empty()
          ? *driver::listTargets().front()
          : driver::getTarget(kernels.front().variants.front().target);
  c::Files files =
      c::emitC(kernels, target.getCDriver(), stem, /*includesHeader=*/!isPiped);
  if (isPiped)
    writeFiles(OutputFile{"-", files.source});
  else
    writeFiles({{source, files.source}, {header, files.header}});
}

} // namespace

void compile(const Options &options) {
  llvm::SmallVector<llvm::StringRef> targets;
  llvm::StringRef(options.target).split(targets, ',');
  if (targets.size() > 1 && options.emit != "tilebin")
    throw UsageError(
        "error: only a .tilebin holds several targets; name one for '--emit " +
        options.emit + "'");
  Options aimed = options;
  aimed.target = targets.front();
  Session session(aimed);
  session.getSource("'tilec compile'");
  std::string path = options.output;
  if (path.empty())
    path = options.emit == "cubin" || options.emit == "tilebin"
               ? llvm::sys::path::stem(options.file).str() + "." + options.emit
               : "-";
  session.refuseToOverwriteSource(path);
  if (options.emit == "c")
    return writeC(session, path);
  if (options.emit != "tilebin")
    return writeFiles(OutputFile{path, emitStage(session, options.emit)});

  std::vector<CompiledKernel> kernels =
      compileAhead(session, findKernels(session));
  for (llvm::StringRef target : llvm::drop_begin(targets)) {
    aimed.target = target;
    Session other(aimed);
    for (auto [kernel, more] :
         llvm::zip_equal(kernels, compileAhead(other, findKernels(other)))) {
      llvm::append_range(kernel.variants, more.variants);
      kernel.makeConstantsDefault();
    }
  }
  writeFiles(OutputFile{path, writeArtifact(kernels)});
}

} // namespace tilec::cli
