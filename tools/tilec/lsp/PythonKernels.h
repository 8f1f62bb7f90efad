#ifndef TILEC_TOOLS_TILEC_LSP_PYTHONKERNELS_H
#define TILEC_TOOLS_TILEC_LSP_PYTHONKERNELS_H

#include "tools/tilec/lsp/Excerpt.h"

namespace tilec::lsp {

/// Each `@tilec.kernel` of a Python file, with the helpers and constants that
/// it names, much as the decorator would gather them. But the file is not run,
/// so what it computes or imports is unknown, and what depends on that
/// unchecked.
std::vector<Excerpt> excerptKernels(const syntax::SourceFile &document,
                                    bool isCell);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_PYTHONKERNELS_H
