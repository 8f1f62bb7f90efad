#include "compiler/driver/Source.h"

#include "runtime/store/Artifact.h"

using namespace mlir;

namespace tilec::driver {

/// Runs `action` in a context of its own, and returns what it reported.
static std::string
collectDiagnostics(const frontend::Program &program,
                   function_ref<LogicalResult(MLIRContext &)> action) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  frontend::DiagnosticLog log(context, program);
  if (failed(action(context)))
    throw CompileError(StringRef(log.take()).rtrim('\n').str());
  return log.take();
}

Source Source::fromText(StringRef name, StringRef text,
                        std::vector<std::string> includePaths) {
  Source source(std::move(includePaths));
  collectDiagnostics(source.program, [&](MLIRContext &context) {
    return source.program.loadText(context, name, text);
  });
  return source;
}

const Signature &Source::findKernel(StringRef name) const {
  ArrayRef<Signature> kernels = program.getKernels();
  auto names = llvm::map_to_vector(
      kernels, [](const Signature &kernel) { return kernel.name; });
  return kernels[tilec::findKernel(program.getSources().front().name, names,
                                   name)];
}

std::string Source::check(const Signature &kernel,
                          const std::map<std::string, Constant> &bound) const {
  return collectDiagnostics(program, [&](MLIRContext &context) {
    return program.check(context, kernel.name, bound);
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
