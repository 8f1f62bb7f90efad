#include "compiler/expand/Passes.h"
#include "compiler/expand/TensorMaps.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_FORMBULKSTORES
#include "compiler/expand/Passes.h.inc"

/// Whether `store` has all its positions, and none below zero.
static Value testWhole(TileBuilder &b, tile::AccessOpInterface store) {
  Value whole = b.boolean(true);
  for (auto [axis, length] :
       llvm::zip_equal(store.getLengthAxes(), store.getLengths()))
    whole =
        b.bitAnd(whole, b.eq(length, tile::getShape(store.getTile())[axis]));
  for (auto [axis, offset] :
       llvm::zip_equal(store.getAxes(), store.getOffsets()))
    if (axis >= 0)
      whole = b.bitAnd(whole, b.slt(b.i64(-1), offset));
  return whole;
}

static WalkResult formBulkStore(tile::AccessOpInterface store) {
  auto plan = getPlan<StorePlanAttr>(store);
  if (!plan)
    return success();
  auto piece = dyn_cast_if_present<BufferType>(plan.getPiece());
  if (!piece)
    return store.emitOpError("has no piece in its plan");
  store->removeAttr(kPlanAttr);
  MappedAccess access = createTensorMap(store, piece, piece.getRowCount());
  TileBuilder b(store);
  if (plan.getMayBeCut()) {
    auto branch =
        scf::IfOp::create(b, testWhole(b, store), /*withElseRegion=*/true);
    branch.getElseBodyBuilder().clone(*store);
    b.setInsertionPointToStart(branch.thenBlock());
  }
  BulkStoreOp::create(b, store->getLoc(), store.getTile(), access.map,
                      access.offsets, access.axes, piece, plan.getSlots(),
                      /*adds=*/isa<tile::AtomicOp>(store), PlaceAttr());
  store.erase();
  return success();
}

namespace {
struct FormBulkStores : impl::FormBulkStoresBase<FormBulkStores> {
  void runOnOperation() override {
    if (getOperation()->walk(formBulkStore).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace tilec
