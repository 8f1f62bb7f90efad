#ifndef TILEC_DIALECTS_TILEGPU_VERIFY_H
#define TILEC_DIALECTS_TILEGPU_VERIFY_H

#include "dialects/tilegpu/TileGPUOps.h"

/// What no single op can check. A program's verifier does both.
namespace tilec::tilegpu {

/// On every path, each stage that is taken is handed on once, is read only in
/// between, and is not freed or overwritten under an MMA in flight.
mlir::LogicalResult verifyProtocol(ProgramOp program);

/// Owners that are alive at one time share no bytes, and all lie within the
/// program's shared memory.
mlir::LogicalResult verifyPlaces(ProgramOp program);

} // namespace tilec::tilegpu

#endif // TILEC_DIALECTS_TILEGPU_VERIFY_H
