#ifndef TILEC_DIALECTS_TILE_USERERROR_H
#define TILEC_DIALECTS_TILE_USERERROR_H

#include "mlir/IR/Diagnostics.h"

namespace tilec::tile {

/// Reports a fault in the user's program, arguments or machine, in words that
/// they can act on. Any other error counts as a fault in tilec.
mlir::InFlightDiagnostic emitUserError(mlir::Location location,
                                       const llvm::Twine &message = {});

bool isUserError(mlir::Diagnostic &diagnostic);

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_USERERROR_H
