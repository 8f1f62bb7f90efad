#include "compiler/autodiff/Handover.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec::autodiff {

tile::StoreOp Handovers::get(Value value) {
  auto [entry, isNew] = stores.try_emplace(value);
  if (isNew)
    entry->second = create(value);
  return entry->second;
}

/// Where an axis runs along a grid's `tiles`, its tiles lie side by side, as in
/// the user's own tensors. A reader may then take tiles of another size.
tile::StoreOp Handovers::create(Value value) {
  Builder b(value.getLoc(), value.getContext()), host(value.getLoc(), launch);
  b.setInsertionPointAfterValue(value);
  Operation *marker = b.i64(0).getDefiningOp();
  FailureOr<SmallVector<Level>> levels =
      listLevels(marker, launch->getParentRegion());
  if (failed(levels))
    return nullptr;

  ArrayRef<int64_t> shape = tile::getShape(value);
  Place along;
  for (auto [axis, size] : llvm::enumerate(shape))
    along.add(b.i64(0), host.i64(size), static_cast<int64_t>(axis));
  for (auto [axis, bound] : demand.get(value)) {
    auto length = bound.getDefiningOp<tile::LengthOp>();
    auto start =
        length ? length.getStart().getDefiningOp<arith::MulIOp>() : nullptr;
    if (!start || getConstantIntValue(start.getRhs()) != shape[axis] ||
        !isZeroInteger(along.offsets[axis]) ||
        launch.getRegion().isAncestor(length.getStop().getParentRegion()))
      continue;
    auto *level = llvm::find_if(*levels, [&](Level each) {
      return each.counter == start.getLhs() && !each.getLoop();
    });
    if (level == levels->end())
      continue;
    levels->erase(level);
    along.offsets[axis] = b.mul(start.getLhs(), shape[axis]);
    along.extents[axis] = length.getStop();
    along.lengths.emplace_back(
        axis, tile::LengthOp::create(b, along.offsets[axis], length.getStop(),
                                     shape[axis]));
  }
  constexpr size_t kMostDimensions = 8;
  if (levels->size() + shape.size() > kMostDimensions)
    return nullptr;
  Place place;
  for (Level level : *levels) {
    Value trips = level.buildMostTrips(host, launch);
    if (!trips)
      return nullptr;
    place.add(level.buildOrdinal(b), trips);
  }
  for (size_t axis : llvm::seq(shape.size()))
    place.add(along.offsets[axis], along.extents[axis], along.axes[axis]);
  place.lengths = along.lengths;
  Value memory = host.scratch(
      getElementTypeOrSelf(value),
      llvm::map_to_vector(place.extents,
                          [&](Value extent) { return host.smax(extent, 0); }),
      /*isZeroed=*/false);
  return b.store(value, memory, place);
}

} // namespace tilec::autodiff
