#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SIMPLIFYMASKS
#include "compiler/transforms/Passes.h.inc"

/// Whether every position of `axis` past `length` is outside the tensor.
static bool endsAtEdge(tile::AccessOpInterface access, int64_t axis,
                       Value length) {
  int64_t capacity = tile::getShape(access.getTile())[axis];
  std::optional<int64_t> constant = getConstantIntValue(length);
  if (constant && *constant >= capacity)
    return true;
  std::optional<unsigned> dim = access.getDimAlong(axis);
  if (!dim || access.getSteps()[*dim] != 1)
    return false;
  Value offset = access.getOffsets()[*dim], extent = access.getExtents()[*dim];
  if (auto span = length.getDefiningOp<tile::LengthOp>())
    return isEqualConstantIntOrValue(span.getStart(), offset) &&
           isEqualConstantIntOrValue(span.getStop(), extent) &&
           std::cmp_greater_equal(span.getCapacity(), capacity);
  std::optional<int64_t> start = getConstantIntValue(offset),
                         stop = getConstantIntValue(extent);
  return constant && start && stop && *stop - *constant <= *start;
}

/// Makes sure that `tile` is zero past `length`, if that takes no more than
/// asking its load for zeros.
static LogicalResult padWithZeros(Value tile, int64_t axis, Value length) {
  while (Operation *op = tile.getDefiningOp()) {
    if (auto load = dyn_cast<tile::LoadOp>(op)) {
      auto access = cast<tile::AccessOpInterface>(op);
      if (load.getOther() || access.getLength(axis) != length)
        return failure();
      if (!endsAtEdge(access, axis, length))
        load.setZeroPadded(true);
      return success();
    }
    if (auto mask = dyn_cast<tile::MaskOp>(op))
      return success(
          isZero(mask.getFill()) &&
          llvm::is_contained(llvm::zip(mask.getLengthAxes(), mask.getLengths()),
                             std::tuple(axis, length)));
    if (auto permute = dyn_cast<tile::PermuteOp>(op))
      axis = permute.getOrder()[axis];
    else if (auto slice = dyn_cast<tile::SliceOp>(op);
             slice ? std::cmp_equal(slice.getAxis(), axis)
                   : !isa<tile::ConvertOp, arith::ExtSIOp, arith::ExtUIOp>(op))
      break;
    tile = op->getOperand(0);
  }
  return failure();
}

/// Removes the lengths of `op` for which `isIdle(axis, length)` holds.
template <typename Op>
static void dropLengths(Op op, function_ref<bool(int64_t, Value)> isIdle) {
  SmallVector<int64_t> axes;
  SmallVector<Value> lengths;
  for (auto [axis, length] :
       llvm::zip_equal(op.getLengthAxes(), op.getLengths())) {
    if (!isIdle(axis, length)) {
      axes.push_back(axis);
      lengths.push_back(length);
    }
  }
  op.setLengthAxes(axes);
  op.getLengthsMutable().assign(lengths);
}

/// Zero converts to zero, so a conversion's source that is masked anyway, as
/// for a sum, can serve for its result too.
static void shareMask(tile::MaskOp mask) {
  auto convert = mask.getSource().getDefiningOp<tile::ConvertOp>();
  if (!convert || !isZero(mask.getFill()))
    return;
  for (Operation *user : convert.getSource().getUsers()) {
    auto twin = dyn_cast<tile::MaskOp>(user);
    if (!twin || !isZero(twin.getFill()) ||
        twin->getBlock() != mask->getBlock() || !twin->isBeforeInBlock(mask) ||
        twin.getLengthAxes() != mask.getLengthAxes() ||
        !llvm::equal(twin.getLengths(), mask.getLengths()))
      continue;
    OpBuilder b(mask);
    Operation *converted = b.clone(*convert);
    converted->setOperand(0, twin);
    mask->replaceAllUsesWith(converted);
    return mask.erase();
  }
}

/// A dot reads a transposed tile as it lies, if the transpose comes last.
static void maskBeforePermuting(tile::MaskOp mask) {
  auto permute = mask.getSource().getDefiningOp<tile::PermuteOp>();
  if (!permute || mask.getLengths().size() != 1)
    return;
  OpBuilder b(mask);
  Value masked = tile::MaskOp::create(
      b, mask.getLoc(), permute.getSource(), mask.getLengths(),
      ArrayRef(permute.getOrder()[mask.getLengthAxes().front()]),
      mask.getFill());
  Operation *permuted = b.clone(*permute);
  permuted->setOperand(0, masked);
  mask->replaceAllUsesWith(permuted);
  mask.erase();
}

namespace {
struct SimplifyMasks : impl::SimplifyMasksBase<SimplifyMasks> {
  void runOnOperation() override {
    getOperation()->walk([](tile::MaskOp mask) {
      if (!isZero(mask.getFill()))
        return;
      dropLengths(mask, [&](int64_t axis, Value length) {
        return succeeded(padWithZeros(mask.getSource(), axis, length));
      });
      if (mask.getLengths().empty()) {
        mask.replaceAllUsesWith(mask.getSource());
        mask.erase();
      }
    });
    getOperation()->walk(maskBeforePermuting);
    getOperation()->walk(shareMask);
    getOperation()->walk([](tile::AccessOpInterface access) {
      dropLengths(access, [&](int64_t axis, Value length) {
        return endsAtEdge(access, axis, length);
      });
    });
  }
};
} // namespace
} // namespace tilec
