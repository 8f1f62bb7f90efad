#include "compiler/driver/Source.h"

#include "compiler/autodiff/Derive.h"
#include "compiler/autodiff/Slopes.h"
#include "runtime/store/Artifact.h"

using namespace mlir;

namespace tilec::driver {

/// Runs `action` in a context of its own, and throws what it reports if it
/// fails.
static void throwOnFailure(const frontend::Program &program,
                           function_ref<LogicalResult(MLIRContext &)> action) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  frontend::DiagnosticLog log(context, program);
  if (failed(action(context)))
    throw CompileError(StringRef(log.take()).rtrim('\n').str());
}

Source Source::fromText(StringRef name, StringRef text,
                        frontend::LoadOptions options) {
  Source source(std::move(options));
  throwOnFailure(source.program, [&](MLIRContext &context) {
    return source.program.loadText(context, name, text);
  });
  return source;
}

Source Source::fromDraft(StringRef name, StringRef text,
                         frontend::LoadOptions options) {
  Source source(std::move(options));
  MLIRContext context(MLIRContext::Threading::DISABLED);
  source.program.loadLeniently(context, name, text);
  return source;
}

const Signature &Source::findKernel(StringRef name) const {
  if (auto derivation = autodiff::splitDerivation(name)) {
    const Signature *declared = program.findKernel(name);
    Signature signature =
        declared ? *declared
                 : autodiff::deriveSignature(findKernel(derivation->first),
                                             derivation->second);
    if (declared)
      signature.name = name;
    std::scoped_lock lock((*derived)->mutex);
    return (*derived)
        ->signatures.try_emplace(signature.name, signature)
        .first->second;
  }
  ArrayRef<Signature> kernels = program.getKernels();
  auto names = llvm::map_to_vector(
      kernels, [](const Signature &kernel) { return kernel.name; });
  return kernels[tilec::findKernel(program.getSources().front().name, names,
                                   name)];
}

static func::FuncOp getKernel(const frontend::BuildResult &built) {
  return *built.module.get().getOps<func::FuncOp>().begin();
}

frontend::BuildResult Source::build(MLIRContext &context, StringRef kernel,
                                    const Specialization &specialization,
                                    frontend::BuildOptions options) const {
  auto split = autodiff::splitDerivation(kernel);
  if (!split || program.findKernel(kernel)) {
    frontend::BuildResult built =
        program.build(context, kernel, specialization, options);
    if (built.module && failed(autodiff::expandDerivatives(
                            getKernel(built), options.differentiations == 0)))
      built.module = nullptr;
    return built;
  }
  auto [name, derivation] = *split;
  const Signature &original = findKernel(name);
  bool isLast = options.differentiations == 0;
  options.differentiations += differentiates(derivation);
  frontend::BuildResult built =
      build(context, name,
            autodiff::getOriginalVariant(original, derivation, specialization),
            options);
  if (built.module &&
      failed(autodiff::derive(getKernel(built), original, derivation,
                              specialization, isLast)))
    built.module = nullptr;
  return built;
}

void Source::check(ArrayRef<frontend::CheckRequest> requests) const {
  throwOnFailure(program, [&](MLIRContext &context) {
    return program.check(context, requests);
  });
}

std::string Source::render(Location location, StringRef message,
                           DiagnosticSeverity severity) const {
  Diagnostic diagnostic(location, severity);
  diagnostic << message;
  return StringRef(program.render(diagnostic)).rtrim('\n').str();
}

Error Source::locate(const Signature &kernel,
                     const ArgumentError &error) const {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  StringRef parameter;
  if (error.parameter >= 0)
    parameter = kernel.parameters[error.parameter].name;
  return Error{render(program.getLocation(context, kernel.name, parameter),
                      error.what())};
}

} // namespace tilec::driver
