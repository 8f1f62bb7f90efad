#include "compiler/driver/Source.h"

#include "compiler/autodiff/Derive.h"
#include "compiler/autodiff/Slopes.h"
#include "compiler/triton/Program.h"
#include "runtime/store/Artifact.h"

using namespace mlir;

namespace tilec::driver {

void Source::throwOnFailure(
    function_ref<LogicalResult(MLIRContext &)> action) const {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string text;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { text += render(diagnostic); });
  if (failed(action(context)))
    throw CompileError(StringRef(text).rtrim('\n').str());
}

Source Source::fromTtir(StringRef name, StringRef text) {
  Source source({});
  auto program = std::make_shared<triton::Program>(name, text);
  source.ttir = program;
  source.throwOnFailure(
      [&](MLIRContext &context) { return program->load(context); });
  return source;
}

Source Source::fromText(StringRef name, StringRef text,
                        frontend::LoadOptions options) {
  if (triton::Program::isTtir(name))
    return fromTtir(name, text);
  Source source(std::move(options));
  source.throwOnFailure([&](MLIRContext &context) {
    return source.program.loadText(context, name, text);
  });
  return source;
}

Source Source::fromDraft(StringRef name, StringRef text,
                         frontend::LoadOptions options) {
  if (triton::Program::isTtir(name))
    return fromTtir(name, text);
  Source source(std::move(options));
  MLIRContext context(MLIRContext::Threading::DISABLED);
  source.program.loadLeniently(context, name, text);
  return source;
}

ArrayRef<Signature> Source::getKernels() const {
  return ttir ? ttir->getKernel() : program.getKernels();
}

std::vector<frontend::SourceText> Source::getSources() const {
  return ttir ? std::vector{ttir->getSource()} : program.getSources();
}

Location Source::getLocation(MLIRContext &context, StringRef kernel,
                             StringRef parameter) const {
  return ttir ? ttir->getLocation(context)
              : program.getLocation(context, kernel, parameter);
}

std::string Source::render(const Diagnostic &diagnostic) const {
  return ttir ? ttir->render(diagnostic) : program.render(diagnostic);
}

const Signature &Source::findKernel(StringRef name) const {
  if (auto derivation = autodiff::splitDerivation(name); derivation && !ttir) {
    const Signature *declared = program.findKernel(name);
    Signature signature =
        declared ? *declared
                 : autodiff::deriveSignature(
                       findKernel(derivation->first), derivation->second,
                       program.usesDeclaredGradient(name.split('.').first));
    if (declared)
      signature.name = name;
    std::scoped_lock lock((*derived)->mutex);
    return (*derived)
        ->signatures.try_emplace(signature.name, signature)
        .first->second;
  }
  ArrayRef<Signature> kernels = getKernels();
  auto names = llvm::map_to_vector(
      kernels, [](const Signature &kernel) { return kernel.name; });
  return kernels[tilec::findKernel(getSources().front().name, names, name)];
}

static func::FuncOp getKernel(const frontend::BuildResult &built) {
  return *built.module.get().getOps<func::FuncOp>().begin();
}

frontend::BuildResult Source::build(MLIRContext &context, StringRef kernel,
                                    const Specialization &specialization,
                                    frontend::BuildOptions options) const {
  if (ttir)
    return {ttir->build(context, specialization)};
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
      failed(autodiff::derive(getKernel(built), original, findKernel(kernel),
                              derivation, specialization, isLast)))
    built.module = nullptr;
  return built;
}

void Source::check(ArrayRef<frontend::CheckRequest> requests) const {
  if (ttir)
    return;
  throwOnFailure(
      [&](MLIRContext &context) { return program.check(context, requests); });
}

std::string Source::render(Location location, StringRef message,
                           DiagnosticSeverity severity) const {
  Diagnostic diagnostic(location, severity);
  diagnostic << message;
  return StringRef(render(diagnostic)).rtrim('\n').str();
}

Error Source::locate(const Signature &kernel,
                     const ArgumentError &error) const {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  StringRef parameter;
  if (error.parameter >= 0)
    parameter = kernel.parameters[error.parameter].name;
  return Error{
      render(getLocation(context, kernel.name, parameter), error.what())};
}

} // namespace tilec::driver
