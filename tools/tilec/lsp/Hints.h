/// What compiling a document's kernels says of its lines.

#ifndef TILEC_TOOLS_TILEC_LSP_HINTS_H
#define TILEC_TOOLS_TILEC_LSP_HINTS_H

#include "compiler/target/Machine.h"
#include "tools/tilec/lsp/Document.h"

namespace tilec::lsp {

struct Hint {
  enum class Kind : uint8_t {
    /// An instruction, or the values that the kernel was compiled for.
    Fact,
    /// A fast path that is missed.
    Remark,
    /// One whose loss is steep.
    Warning,
  };
  Kind kind = Kind::Fact;
  /// Of the document, from 0.
  int line = 0;
  std::string brief, text;

  bool operator==(const Hint &) const = default;
};
json::Value toJSON(const Hint &hint);
bool fromJSON(const json::Value &value, Hint &hint, json::Path path);

/// Takes as long as `tilec explain` does for each kernel that has no fault.
void findHints(Document &document, const Machine &machine,
               llvm::function_ref<void(const Hint &)> take);

/// One at the end of each line in `range` that has any.
json::Array formatInlays(const Document &document, ArrayRef<Hint> hints,
                         protocol::Range range);
/// Diagnostics for the remarks and warnings.
json::Array formatCliffs(const Document &document, ArrayRef<Hint> hints);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_HINTS_H
