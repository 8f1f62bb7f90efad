#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_WIDENOPERANDS
#include "compiler/transforms/Passes.h.inc"

static bool hasFnuzElements(Value tile) {
  return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(
      getElementTypeOrSelf(tile));
}

/// `f16` holds every 8-bit float, from 2^-17 to 57344 and the infinities.
static void widen(OpOperand &operand) {
  OpBuilder b(operand.getOwner());
  auto type = cast<ShapedType>(operand.get().getType());
  operand.set(tile::ConvertOp::create(b, operand.getOwner()->getLoc(),
                                      type.clone(b.getF16Type()),
                                      operand.get()));
}

namespace {
struct WidenOperands : impl::WidenOperandsBase<WidenOperands> {
  using Base::Base;

  bool canMultiply(tile::DotOp dot) const {
    if (!getElementTypeOrSelf(dot.getA()).isFloat(8))
      return true;
    bool isFnuz = hasFnuzElements(dot.getA());
    if (isFnuz != hasFnuzElements(dot.getB()))
      return false;
    return isFnuz ? multipliesFnuz : !lacksOcpDots;
  }

  void runOnOperation() override {
    getOperation()->walk([&](tile::DotOp dot) {
      if (canMultiply(dot))
        return;
      widen(dot.getAMutable());
      widen(dot.getBMutable());
      dot.setPrecision(tile::Precision::Full);
    });
  }
};
} // namespace

} // namespace tilec
