#include "compiler/analysis/Views.h"

using namespace mlir;

namespace tilec {

/// A part that starts on a multiple of these bytes starts a row of its buffer,
/// whichever axis is contiguous. One that ends on such a multiple leaves a
/// matrix unit nothing else to read in its last step.
constexpr int64_t kRowBytes = 128, kStepBytes = 32;

static bool swapsLastAxes(tile::PermuteOp permute) {
  return permute.getOrder().equals({1, 0}) ||
         permute.getOrder().equals({0, 2, 1});
}

static bool cutsWholeRows(tile::SliceOp slice) {
  int64_t bytes = tile::getElementBytes(slice.getType());
  return slice.getType().getRank() == 2 && slice.getStep() == 1 &&
         slice.getStart() * bytes % kRowBytes == 0 &&
         slice.getType().getDimSize(slice.getAxis()) * bytes % kStepBytes == 0;
}

View findView(Value operand) {
  View view{operand}, uncut = view;
  while (true) {
    if (auto permute = view.whole.getDefiningOp<tile::PermuteOp>();
        permute && swapsLastAxes(permute)) {
      view.isTransposed = !view.isTransposed;
    } else if (auto slice = view.whole.getDefiningOp<tile::SliceOp>();
               slice && cutsWholeRows(slice)) {
      view.origin.resize(2);
      view.origin[slice.getAxis() ^ view.isTransposed] +=
          slice.getStartAttr().getInt();
    } else if (auto scaled = view.whole.getDefiningOp<tile::ScaledOp>();
               !scaled || scaled.getMeaning()) {
      break;
    }
    view.whole = view.whole.getDefiningOp()->getOperand(0);
    if (view.origin.empty())
      uncut = view;
  }
  // A load, or whatever has taken its place to read a buffer.
  Operation *source = view.whole.getDefiningOp();
  return source && hasSingleEffect<MemoryEffects::Read>(source) ? view : uncut;
}

SmallVector<Operation *> getUsersPastViews(Value tile) {
  SmallVector<Operation *> users;
  for (Operation *user : tile.getUsers()) {
    auto slice = dyn_cast<tile::SliceOp>(user);
    auto scaled = dyn_cast<tile::ScaledOp>(user);
    if (isa<tile::PermuteOp>(user) || (slice && cutsWholeRows(slice)) ||
        (scaled && !scaled.getMeaning() && scaled.getCodes() == tile))
      llvm::append_range(users, getUsersPastViews(user->getResult(0)));
    else
      users.push_back(user);
  }
  return users;
}

} // namespace tilec
