#ifndef TILEC_TOOLS_TILEC_LSP_SERVER_H
#define TILEC_TOOLS_TILEC_LSP_SERVER_H

#include "compiler/target/Machine.h"

#include <string>
#include <vector>

namespace tilec::lsp {

/// Speaks the Language Server Protocol on standard input and output, until the
/// editor says to exit or goes away. Hints are for `machine`.
void serve(std::vector<std::string> includePaths, const Machine &machine);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_SERVER_H
