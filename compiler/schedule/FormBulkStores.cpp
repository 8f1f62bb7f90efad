#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Tma.h"
#include "compiler/transforms/Analysis.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FORMBULKSTORES
#include "compiler/schedule/Passes.h.inc"

/// The largest box, of at most `kStoreSlotBytes`, such that every box of the
/// tile lies in one warp and takes the same registers from all its lanes.
static BufferType choosePiece(RankedTensorType tile, unsigned inner) {
  Layout layout = getLayout(tile);
  if (tile.getRank() != 2 || layout.count(Unit::Lane) != kWarpLanes ||
      layout.getExtent(0) * layout.getExtent(1) != tile.getNumElements())
    return nullptr;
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
      if (canCut(0, shape[0]) && canCut(1, shape[1]))
        return BufferType::get(tile.getContext(), shape, tile.getElementType(),
                               inner, rowBytes);
    }
  }
  return nullptr;
}

static void formBulkStore(tile::AccessOpInterface store) {
  auto slots =
      dyn_cast_if_present<IntegerAttr>(store->removeAttr(kStoreSlotsAttr));
  std::optional<Contiguity> contiguity = getContiguity(store);
  if (!slots || !contiguity)
    return;
  auto tile = cast<RankedTensorType>(store.getTile().getType());
  BufferType piece = choosePiece(tile, contiguity->axis);
  if (!piece)
    return;
  int64_t pieces = tile.getNumElements() / getLayout(tile).count(Unit::Warp) /
                   llvm::product_of(piece.getShape());
  TmaAccess access = createTensorMap(store, piece, piece.getRowCount());
  OpBuilder b(store);
  BulkStoreOp::create(b, store->getLoc(), store.getTile(), access.map,
                      access.offsets, access.axes, piece,
                      std::min(slots.getInt(), pieces),
                      /*adds=*/isa<tile::AtomicOp>(store));
  store.erase();
}

namespace {
struct FormBulkStores : impl::FormBulkStoresBase<FormBulkStores> {
  void runOnOperation() override { getOperation()->walk(formBulkStore); }
};
} // namespace
} // namespace tilec
