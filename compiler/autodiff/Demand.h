/// Past which lengths the positions of each tile reach no result.
///
/// A tile holds anything there, NaN too, so its zero cotangent must not be
/// multiplied with it and then summed. In
///
///   y[m, n] = x[m, n] * w[n][None, :]
///
/// the store ends the product's axis 0 at the length of `m`. So the gradient
/// of `w` masks that axis before it sums along it. Like the tile itself, a
/// cotangent is left unspecified past these lengths.

#ifndef TILEC_COMPILER_AUTODIFF_DEMAND_H
#define TILEC_COMPILER_AUTODIFF_DEMAND_H

#include "compiler/autodiff/Builder.h"

namespace tilec::autodiff {

/// The same, with both lengths in place of a minimum of two.
Lengths splitMinima(const Lengths &lengths);

class Demand {
public:
  explicit Demand(mlir::Operation *root);

  /// Each is defined in the block of `tile`, or in one round it.
  Lengths get(Value tile) const { return known.lookup(tile); }
  /// The lengths of the tile that this one use knows of.
  Lengths get(mlir::OpOperand &use) const;
  /// Those that all of `tiles` have.
  Lengths getCommon(mlir::ValueRange tiles) const {
    return meet(tiles).value_or(Lengths());
  }

private:
  /// Null if `use` is not yet known to need any position.
  std::optional<Lengths> find(mlir::OpOperand &use) const;
  std::optional<Lengths> meet(mlir::ValueRange values) const;
  void narrow(Value tile, const Lengths &lengths);

  llvm::DenseMap<Value, Lengths> known;
  bool hasChanged = false;
};

} // namespace tilec::autodiff

#endif // TILEC_COMPILER_AUTODIFF_DEMAND_H
