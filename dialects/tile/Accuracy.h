#ifndef TILEC_DIALECTS_TILE_ACCURACY_H
#define TILEC_DIALECTS_TILE_ACCURACY_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace tilec::tile {

/// How near a division or function of `f32` must come to the true value. An op
/// holds it in its fast-math flags.
enum class Accuracy : uint8_t {
  /// As near as CUDA's maths library comes.
  Precise,
  /// Within a few units in the last place, over the whole range.
  Default,
  /// As near as the GPU's own instruction, which may flush subnormals.
  Fast,
};

inline mlir::arith::FastMathFlags getFastMath(Accuracy accuracy) {
  using enum mlir::arith::FastMathFlags;
  return std::array{none, arcp, afn}[static_cast<size_t>(accuracy)];
}

inline Accuracy getAccuracy(mlir::Operation *op) {
  if (auto flags = mlir::dyn_cast<mlir::arith::ArithFastMathInterface>(op))
    for (Accuracy accuracy : {Accuracy::Fast, Accuracy::Default})
      if (bitEnumContainsAll(flags.getFastMathFlagsAttr().getValue(),
                             getFastMath(accuracy)))
        return accuracy;
  return Accuracy::Precise;
}

/// Whether `op` is an exponential of `f32`s that may be a little off.
inline bool isLooseExponential(mlir::Operation *op) {
  return mlir::isa<mlir::math::ExpOp, mlir::math::Exp2Op>(op) &&
         mlir::getElementTypeOrSelf(op->getResult(0)).isF32() &&
         getAccuracy(op) != Accuracy::Precise;
}

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_ACCURACY_H
