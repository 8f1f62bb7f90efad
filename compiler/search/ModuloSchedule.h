#ifndef TILEC_COMPILER_SEARCH_MODULOSCHEDULE_H
#define TILEC_COMPILER_SEARCH_MODULOSCHEDULE_H

#include "compiler/schedule/Graph.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tilec {

/// What the program allows a loop's pipeline.
struct Freedom {
  /// The dots that may run an iteration late.
  llvm::SmallVector<unsigned> mayBeLate{};
  /// The dots may all stay in flight while the next iteration's are issued.
  bool mayStayInFlight = false;
};

/// The pipeline with the shortest interval among those that `fit` in registers
/// and shared memory. Of equals, it is the plainest. `latency` is as for
/// `findInterval`.
Pipeline searchPipeline(const Graph &graph, const Freedom &freedom,
                        double latency,
                        llvm::function_ref<bool(const Pipeline &)> fits);

/// The cycles of arithmetic that lie between a pipeline's early dots and its
/// late ones, as a share of the cycles of all its dots.
double getShareBetweenDots(const Graph &graph, const Pipeline &pipeline);

} // namespace tilec

#endif // TILEC_COMPILER_SEARCH_MODULOSCHEDULE_H
