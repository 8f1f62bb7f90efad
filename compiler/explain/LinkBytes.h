#ifndef TILEC_COMPILER_EXPLAIN_LINKBYTES_H
#define TILEC_COMPILER_EXPLAIN_LINKBYTES_H

#include "dialects/tile/TileOps.h"
#include "runtime/kernel/Call.h"

namespace tilec::explain {

/// The bytes that a call moves between its ranks.
struct LinkBytes {
  /// From each rank to each other, through peer pointers.
  std::vector<std::vector<double>> direct;
  /// What each rank writes to all at once, and reads reduced from all.
  std::vector<double> multicast, reduced;
  /// Tensors' elements decide where some bytes go, or whether they do.
  bool dependsOnData = false;
};

/// Counts by running, for each rank, only the scalar arithmetic that places the
/// accesses to `Peers`. That is all that is left of `kernel` afterwards.
LinkBytes countLinkBytes(mlir::func::FuncOp kernel, const Call &call,
                         int64_t world, uint32_t processors);

} // namespace tilec::explain

#endif // TILEC_COMPILER_EXPLAIN_LINKBYTES_H
