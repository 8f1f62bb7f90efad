/// Any bytes go through the parser and the rest of the front end, which either
/// succeeds or says why not.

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
  program.loadLeniently(*context, "fuzz.tile", {data, size});
  std::vector<tilec::frontend::CheckRequest> requests;
  for (const tilec::Signature &kernel : program.getKernels())
    requests.push_back({kernel.name});
  bool fails = failed(program.check(*context, requests));
  if (fails != llvm::StringRef(log.take()).contains("error: "))
    std::abort();
  return 0;
}
