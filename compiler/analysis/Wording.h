#ifndef TILEC_COMPILER_ANALYSIS_WORDING_H
#define TILEC_COMPILER_ANALYSIS_WORDING_H

#include "dialects/tile/TileOps.h"

/// Facts about accesses, in the words of the kernel's author.
namespace tilec {

/// Such as `'x'`, or `scratch`.
std::string nameTensor(mlir::Value memory);

/// What keeps `access` from moving 16 bytes at a time, and the cure. Empty if
/// nothing does.
std::string explainNarrowness(tile::AccessOpInterface access);

/// Such as `matmul.tile:7`.
std::string formatPlace(mlir::Location location);

} // namespace tilec

#endif // TILEC_COMPILER_ANALYSIS_WORDING_H
