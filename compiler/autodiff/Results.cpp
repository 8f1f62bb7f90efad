#include "compiler/autodiff/Results.h"

#include "compiler/autodiff/Demand.h"
#include "compiler/autodiff/Overlap.h"
#include "dialects/diff/DiffOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec::autodiff {

/// The grid's axis that `index` counts along, if it is one.
static std::optional<Level> findAxis(Value index) {
  auto counter = dyn_cast<BlockArgument>(index);
  if (!counter || !isa<tile::GridOp>(counter.getOwner()->getParentOp()))
    return std::nullopt;
  return Level{counter};
}

static bool isNeverNegative(Value offset) {
  auto product = offset.getDefiningOp<arith::MulIOp>();
  return getConstantIntValue(offset) >= 0 || findAxis(offset) ||
         (product && isNeverNegative(product.getLhs()) &&
          isNeverNegative(product.getRhs()));
}

/// Whether `store` drops no position of its tile that lies within `needed`.
static bool keepsAll(tile::StoreOp store, const Lengths &needed) {
  Place place = Place::of(store);
  auto isInside = [&](size_t dim) {
    Value offset = place.offsets[dim], extent = place.extents[dim];
    int64_t axis = place.axes[dim],
            size = axis < 0 ? 1 : tile::getShape(store.getTile())[axis];
    if (place.steps[dim] != 1 || !isNeverNegative(offset))
      return false;
    if (std::optional<int64_t> start = getConstantIntValue(offset);
        start && getConstantIntValue(extent) >= *start + size)
      return true;
    if (std::optional<Level> level = findAxis(offset); level && axis < 0)
      return isEqualConstantIntOrValue(level->getStop(), extent);
    return llvm::any_of(needed, [&](auto bound) {
      auto length = bound.second.template getDefiningOp<tile::LengthOp>();
      return bound.first == axis && length &&
             isEqualConstantIntOrValue(length.getStart(), offset) &&
             isEqualConstantIntOrValue(length.getStop(), extent);
    });
  };
  return !place.mask && llvm::all_of(llvm::seq(place.axes.size()), isInside) &&
         llvm::all_of(splitMinima(place.lengths), [&](auto length) {
           return llvm::is_contained(needed, length);
         });
}

void readResultsBack(Value output, Value given) {
  SmallVector<tile::AccessOpInterface> accesses = listAccesses(output);
  auto store = accesses.size() == 1 ? dyn_cast<tile::StoreOp>(*accesses.front())
                                    : nullptr;
  auto declared =
      store ? store.getTile().getDefiningOp<diff::DeclareOp>() : nullptr;
  if (!declared || store.getMemory() != output ||
      !reachOnce(accesses, output.getParentRegion()))
    return;
  Value result = declared.getValue();
  Operation *source = result.getDefiningOp();
  // An earlier differentiation, or a function within, would need its own.
  if (!source || source->getBlock() != store->getBlock() ||
      isa<diff::DeclareOp>(source) ||
      !keepsAll(store, Demand(getLaunch(store)).get(result)) ||
      failed(hoistArithmetic(store->getOperands().drop_front(2), source)))
    return;
  Builder b(source);
  b.setLoc(store.getLoc());
  Value loaded = b.load(given, Place::of(store), tile::getShape(result));
  result.replaceUsesWithIf(loaded, [&](OpOperand &use) {
    auto hold = dyn_cast<diff::HoldOp>(use.getOwner());
    return use.getOwner() == declared ? use.getOperandNumber() == 0
                                      : hold && hold.getOrder() == 1;
  });
}

} // namespace tilec::autodiff
