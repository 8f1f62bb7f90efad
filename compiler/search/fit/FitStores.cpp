#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/Schedule.h"
#include "compiler/search/fit/Passes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FITSTORES
#include "compiler/search/fit/Passes.h.inc"

/// The largest box, of at most `kStoreSlotBytes`, such that every box of the
/// tile lies in one warp and takes the same registers from all its lanes.
/// With `takesOneRow`, a piece of a single row will do.
static BufferType choosePiece(RankedTensorType tile, unsigned inner,
                              int64_t lanes, bool takesOneRow) {
  ArrayRef<int64_t> sides = tile.getShape();
  Layout whole = getLayout(tile);
  if ((sides.size() < 2 && !takesOneRow) || whole.count(Unit::Lane) != lanes ||
      llvm::any_of(llvm::seq(sides.size()), [&](unsigned axis) {
        return whole.getExtent(axis) != sides[axis];
      }))
    return nullptr;
  // Leading axes count as one, and a piece's rows must form a box of them.
  std::optional<Layout> matrix =
      sides.size() == 2
          ? whole
          : whole.reshape({llvm::product_of(sides.drop_back()), sides.back()});
  if (!matrix)
    return nullptr;
  Layout layout = *matrix;
  inner = inner + 1 == sides.size() ? 1 : 0;
  auto isBox = [&](int64_t rows) {
    for (int64_t side : llvm::reverse(sides.drop_back())) {
      if (rows % side != 0)
        return side % rows == 0;
      rows /= side;
    }
    return true;
  };
  auto canCut = [&](unsigned axis, int64_t size) {
    std::optional<Layout> front = layout.takeFront(axis, size);
    return front && layout.getWarpSpan(axis) % size == 0 &&
           front->count(axis, Unit::Lane) == layout.count(axis, Unit::Lane);
  };
  for (int64_t rowBytes : {128, 64, 32}) {
    Position shape(2);
    shape[inner] = rowBytes / tile::getElementBytes(tile);
    for (int64_t rows = kStoreSlotBytes / rowBytes; rows >= 8; rows -= 8) {
      shape[1 - inner] = rows;
      if (canCut(0, shape[0]) && canCut(1, shape[1]) && isBox(shape[0]))
        return BufferType::get(tile.getContext(), shape, tile.getElementType(),
                               inner, rowBytes);
    }
  }
  // Longer rows than 128 bytes have no swizzle.
  int64_t width = kLongestBoxSide, bytes = width * tile::getElementBytes(tile);
  for (; takesOneRow && inner == 1 && bytes > 128; width /= 2, bytes /= 2)
    if (canCut(0, 1) && canCut(1, width))
      return BufferType::get(tile.getContext(), {1, width},
                             tile.getElementType(), inner, bytes);
  return nullptr;
}

static void fitStore(tile::AccessOpInterface store) {
  auto plan = getPlan<StorePlanAttr>(store);
  if (!plan)
    return;
  store->removeAttr(kPlanAttr);
  std::optional<Contiguity> contiguity = getContiguity(store);
  if (!contiguity)
    return;
  auto tile = cast<RankedTensorType>(store.getTile().getType());
  BufferType piece = choosePiece(
      tile, contiguity->axis,
      store->getParentOfType<ProgramOp>().getPlan().getGpu().getLanes(),
      mayReachPeer(store));
  if (!piece)
    return;
  int64_t pieces = tile.getNumElements() / getLayout(tile).count(Unit::Warp) /
                   llvm::product_of(piece.getShape());
  store->setAttr(kPlanAttr,
                 StorePlanAttr::get(store.getContext(), plan.getBy(),
                                    std::min(plan.getSlots(), pieces),
                                    plan.getMayBeCut(), piece));
}

namespace {
struct FitStores : impl::FitStoresBase<FitStores> {
  void runOnOperation() override { getOperation()->walk(fitStore); }
};
} // namespace
} // namespace tilec
