#include "dialects/tilegpu/TileGPUOps.h"

using namespace mlir;

namespace tilec::tilegpu {

bool suits(Attribute plan, Operation *op) {
  return TypeSwitch<Attribute, bool>(plan)
      .Case<LoadPlanAttr, FetchAheadAttr, PrefetchAttr>(
          [&](auto) { return isa<tile::LoadOp>(op); })
      .Case([&](StorePlanAttr) {
        return isa<tile::StoreOp>(op) || isUnorderedAdd(op);
      })
      .Case([&](OnChipAttr) { return isa<tile::ScratchOp>(op); })
      .Case([&](ProducerWaitsAttr) { return isa<tile::WaitOp>(op); })
      .Case([&](DotPlanAttr) { return isa<tile::DotOp>(op); })
      .Case([&](LoopPlanAttr) { return isa<scf::ForOp>(op); })
      .Default(false);
}

LogicalResult TileGPUDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute named) {
  Attribute value = named.getValue();
  bool isValid =
      llvm::StringSwitch<bool>(named.getName())
          .Case(kScheduleAttr,
                isa<ScheduleAttr>(value) && isa<tile::GridOp>(op))
          .Case(kPlanAttr, !isa<DotPlanAttr, LoadPlanAttr>(value) &&
                               suits(value, op) &&
                               op->getParentOfType<ProgramOp>())
          .Case(kPlaceAttr,
                isa<PlaceAttr>(value) &&
                    isa<tile::ReduceOp, tile::ScanOp, tile::ScratchOp>(op))
          .Default(false);
  if (!isValid)
    return op->emitOpError("cannot have ") << named.getName() << " = " << value;
  return success();
}

LoopPlanAttr getLoopPlan(Operation *loop) {
  auto plan = getPlan<LoopPlanAttr>(loop);
  auto claims = dyn_cast<scf::WhileOp>(loop);
  return plan ? plan
              : LoopPlanAttr::get(
                    loop->getContext(),
                    /*items=*/claims &&
                        !claims.getBefore().getOps<RelayOp>().empty(),
                    /*unroll=*/1, /*never_empty=*/false, /*dealt_up_to=*/0);
}

PlaceAttr getPlace(Operation *op) {
  return TypeSwitch<Operation *, PlaceAttr>(op)
      .Case<AllocOp, BulkStoreOp, RingOp>(
          [](auto owner) { return owner.getPlaceAttr(); })
      .Default(op->getAttrOfType<PlaceAttr>(kPlaceAttr));
}

void setPlace(Operation *op, PlaceAttr place) {
  TypeSwitch<Operation *>(op)
      .Case<AllocOp, BulkStoreOp, RingOp>(
          [&](auto owner) { owner.setPlaceAttr(place); })
      .Default([&](Operation *) { op->setAttr(kPlaceAttr, place); });
}

bool hasMailbox(Operation *op) {
  PlaceAttr place = getPlace(op);
  return place && place.getMailbox();
}

} // namespace tilec::tilegpu
