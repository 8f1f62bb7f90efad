/// Tiles that one launch computes and a later one would rather not compute
/// again. They go through a scratch.

#ifndef TILEC_COMPILER_AUTODIFF_HANDOVER_H
#define TILEC_COMPILER_AUTODIFF_HANDOVER_H

#include "compiler/autodiff/Demand.h"
#include "compiler/autodiff/Nest.h"

namespace tilec::autodiff {

class Handovers {
public:
  explicit Handovers(tile::GridOp launch) : launch(launch), demand(launch) {}

  /// The store that leaves `value` in memory in each iteration. Null if the
  /// host cannot tell how many there are. One that nothing reads is dead code.
  tile::StoreOp get(Value value);

private:
  tile::StoreOp create(Value value);

  tile::GridOp launch;
  Demand demand;
  llvm::DenseMap<Value, tile::StoreOp> stores;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_HANDOVER_H
