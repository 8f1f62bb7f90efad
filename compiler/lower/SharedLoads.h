#ifndef TILEC_COMPILER_LOWER_SHAREDLOADS_H
#define TILEC_COMPILER_LOWER_SHAREDLOADS_H

#include "compiler/analysis/Neighbours.h"
#include "compiler/lower/Emitter.h"

#include <map>

namespace tilec::lower {

/// Lowers the loads of a neighbourhood, so that a thread reads no vector twice.
/// One that holds x[8] to x[11] has `x[n + 1]`, `x[n + 2]` and `x[n + 3]` for
/// one more aligned vector, where each would take several narrow loads.
class SharedLoads {
public:
  explicit SharedLoads(Neighbourhood neighbourhood)
      : neighbourhood(std::move(neighbourhood)) {}

  /// The members come in order.
  Fragment lower(Emitter &gpu, tile::LoadOp load);

private:
  void locate(ThreadBuilder &b, const Neighbourhood::Member &first);
  void fetch(Emitter &gpu, ArrayRef<Position> places);
  Value isInside(ThreadBuilder &b, const Position &place);

  Neighbourhood neighbourhood;
  /// A place counts from the thread's first register in the aligned member.
  Fragment corner, extents, strides;
  Value address;
  unsigned vectorDim = 0;
  int64_t width = 1;
  /// Whether no vector lies across the tensor's edge.
  Value hasWholeVectors;
  std::map<Position, Fragment> vectors;
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_SHAREDLOADS_H
