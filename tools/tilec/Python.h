#ifndef TILEC_TOOLS_TILEC_PYTHON_H
#define TILEC_TOOLS_TILEC_PYTHON_H

#include "tools/tilec/Commands.h"

namespace tilec::cli {

/// Has Python run `options.file`, and then runs `command` with its kernels as
/// the text. Their decorators' options fill in those that are left out.
void withPythonKernels(Options &options, const std::function<void()> &command);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_PYTHON_H
