/// A tile that a grid's owners place stays on the chip through their loops. But
/// its length may vary with those, as that of keys does under a causal bound.
/// It is then loaded once, as far as any iteration would.

#ifndef TILEC_COMPILER_AUTODIFF_RESIDENTS_H
#define TILEC_COMPILER_AUTODIFF_RESIDENTS_H

#include "compiler/autodiff/Demand.h"
#include "compiler/autodiff/Nest.h"

namespace tilec::autodiff {

/// Whether `value` never falls as `counter` rises.
bool rises(Value value, Value counter);

class Residents {
public:
  /// `isOwned` says whether the owners alone decide a value of `launch`, and
  /// `get` gives such a one in the grid that `b` builds.
  Residents(Builder &b, tile::GridOp launch,
            llvm::function_ref<bool(Value)> isOwned,
            llvm::function_ref<Value(Value)> get)
      : b(b), launch(launch), isOwned(isOwned), get(get), demand(launch) {}

  /// `tile` for all iterations, or null if it is not such a load, or a view or
  /// a mask of one. A mask may lose only what nothing needs, unless `loosens`.
  Value build(Value tile, bool loosens);

private:
  /// The greatest that `length` gets, or null if that is not known.
  Value buildHull(Value length);
  Value buildAtEnd(Value value, Level level, mlir::IRMapping &last);

  Builder &b;
  tile::GridOp launch;
  llvm::function_ref<bool(Value)> isOwned;
  llvm::function_ref<Value(Value)> get;
  Demand demand;
  llvm::DenseMap<Value, Value> hulls, built;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_RESIDENTS_H
