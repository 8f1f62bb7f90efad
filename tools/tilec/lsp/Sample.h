/// A kernel's tiles have types and shapes only once its parameters have values.
/// So an editor shows those of one sample call.

#ifndef TILEC_TOOLS_TILEC_LSP_SAMPLE_H
#define TILEC_TOOLS_TILEC_LSP_SAMPLE_H

#include "compiler/frontend/ModuleSet.h"
#include "runtime/kernel/Call.h"

namespace tilec::lsp {

/// What an expression gave, or a name was set to.
struct Observation {
  std::string text;
  bool isSpan;
  /// The outermost call that led there, as a helper differs from call to call.
  syntax::SourceRange call;
};

struct Sample {
  std::string kernel;
  /// Has every constant and type, and the optional tensors that are present.
  Specialization specialization = {};
  /// The kernel has no fault with them, and nothing in it is unknown.
  bool isWhole = false;
  /// By their offsets in the main file.
  std::map<std::pair<uint32_t, uint32_t>, std::vector<Observation>>
      observations = {};
};

/// Takes the `given` values and the defaults, and for the rest tries usual ones
/// until the kernel builds.
Sample findSample(mlir::MLIRContext &context,
                  const frontend::ModuleSet &modules, const Signature &kernel,
                  const std::map<std::string, Constant> &given);

/// Such as `T=bf16 BM=128`, of those that have more than one possible value.
std::string formatChoices(const Signature &kernel,
                          const std::map<std::string, Constant> &constants);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_SAMPLE_H
