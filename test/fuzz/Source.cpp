/// Any bytes go through the parser and, if they parse, the rest of the front
/// end. Each step either succeeds or says why not.

#include "compiler/frontend/Frontend.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context takes longer to make than an input to check, but keeps every
  // attribute that it has seen.
  constexpr int kInputsPerContext = 1000;
  static std::optional<mlir::MLIRContext> context;
  static int inputs = 0;
  if (inputs++ % kInputsPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);

  tilec::frontend::Program program;
  tilec::frontend::DiagnosticLog log(*context, program);
  auto succeeds = [&](llvm::LogicalResult result) {
    if (failed(result) != llvm::StringRef(log.take()).contains("error: "))
      std::abort();
    return succeeded(result);
  };
  if (succeeds(program.loadText(*context, "fuzz.tile", {data, size})))
    for (const tilec::Signature &kernel : program.getKernels())
      succeeds(program.check(*context, kernel.name, {}));
  return 0;
}
