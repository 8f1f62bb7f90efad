#include "compiler/frontend/Frontend.h"

#include "compiler/frontend/Attempt.h"
#include "compiler/frontend/Check.h"
#include "compiler/frontend/Gradients.h"
#include "compiler/frontend/Render.h"

using namespace mlir;

namespace tilec::frontend {

Program::Program(LoadOptions options)
    : modules(std::make_unique<ModuleSet>(std::move(options))) {}
Program::Program(Program &&) noexcept = default;
Program &Program::operator=(Program &&) noexcept = default;
Program::~Program() = default;

LogicalResult Program::loadText(MLIRContext &context, StringRef name,
                                StringRef text) {
  loadLeniently(context, name, text);
  return emitReports(context, modules->getFaults());
}

void Program::loadLeniently(MLIRContext &context, StringRef name,
                            StringRef text) {
  modules->load(context, name, text);
}

ArrayRef<Signature> Program::getKernels() const {
  return modules->getSignatures();
}

const Signature *Program::findKernel(StringRef name) const {
  const Closure *closure = modules->findKernel(name);
  return closure && closure->signature ? &*closure->signature : nullptr;
}

bool Program::usesDeclaredGradient(StringRef kernel) const {
  const Closure *closure = modules->findKernel(kernel);
  return closure && reachesDeclaredGradient(*closure);
}

std::vector<SourceText> Program::getSources() const {
  std::vector<SourceText> sources;
  for (const ModuleSet::File &file : modules->getFiles())
    sources.push_back({file.source.getName(), file.source.getText()});
  return sources;
}

Location Program::getLocation(MLIRContext &context, StringRef kernel,
                              StringRef parameter) const {
  const Closure *closure = modules->findKernel(kernel);
  if (!closure && kernel.contains('.')) // It is derived.
    return getLocation(context, kernel.rsplit('.').first, parameter);
  if (!closure)
    return UnknownLoc::get(&context);
  SourceRange name = closure->definition->name;
  for (const Parameter &declared : closure->signature->parameters)
    if (declared.name == parameter)
      return FileLineColLoc::get(&context,
                                 name.file->getOrigin(name.begin).file,
                                 declared.line, declared.column);
  return frontend::getLocation(context, name);
}

BuildResult Program::build(MLIRContext &context, StringRef kernel,
                           const Specialization &specialization,
                           BuildOptions options) const {
  Attempt built = attempt(context, *modules, kernel, specialization,
                          {.calledCandidate = options.calledCandidate,
                           .differentiations = options.differentiations});
  if (!(options.quietAsserts && built.failsAssert()))
    (void)emitReports(context, built.reports);
  return {std::move(built.module), built.failsAssert(),
          built.hasLaterCandidates};
}

LogicalResult Program::check(MLIRContext &context,
                             ArrayRef<CheckRequest> requests) const {
  return emitReports(context, findFaults(context, *modules, requests));
}

std::string Program::render(const Diagnostic &diagnostic) const {
  return renderDiagnostic(
      diagnostic,
      llvm::map_to_vector(modules->getFiles(), [](const ModuleSet::File &file) {
        return &file.source;
      }));
}

} // namespace tilec::frontend
