#include "compiler/analysis/Scales.h"

using namespace mlir;

namespace tilec {

SmallVector<tile::ScaledOp, 2> findScaled(tile::DotOp dot) {
  auto turned = dot.getB().getDefiningOp<tile::PermuteOp>();
  auto left = dot.getA().getDefiningOp<tile::ScaledOp>(),
       right = turned ? turned.getSource().getDefiningOp<tile::ScaledOp>()
                      : nullptr;
  if (!left || !right)
    return {};
  return {left, right};
}

Value getStoredLeft(tile::DotOp dot) {
  SmallVector<tile::ScaledOp, 2> scaled = findScaled(dot);
  return scaled.empty() ? dot.getA() : scaled.front().getCodes();
}

void expandScaled(Operation *root) {
  root->walk([](tile::ScaledOp op) {
    op.replaceAllUsesWith(op.getMeaning());
    op.erase();
  });
}

} // namespace tilec
