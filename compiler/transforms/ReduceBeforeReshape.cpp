// A reshape that cuts rows into uneven groups moves every element to another
// thread. If what follows reduces both the groups and an axis that the reshape
// left alone, that axis goes first, and only its totals move:
//
//   sum(f(reshape(x, [P, G, 10])), axis=(0, 2))
//   sum(reshape(sum(f(x), axis=0), [G, 10]), axis=1)

#include "compiler/analysis/Sums.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_REDUCEBEFORERESHAPE
#include "compiler/transforms/Passes.h.inc"

constexpr int kMaxDepth = 6;

/// The shape from which all that `tile` is made of, element by element, was
/// reshaped. None if there is no one such.
static std::optional<ArrayRef<int64_t>> findFormerShape(Value tile,
                                                        int depth = kMaxDepth) {
  Operation *op = tile.getDefiningOp();
  if (auto reshape = dyn_cast_if_present<tile::ReshapeOp>(op))
    return tile::getShape(reshape.getSource());
  if (!op || depth == 0 || !op->hasTrait<OpTrait::Elementwise>() ||
      op->getNumResults() != 1)
    return std::nullopt;
  std::optional<ArrayRef<int64_t>> shape;
  for (Value operand : op->getOperands()) {
    if (!isa<ShapedType>(operand.getType()) ||
        operand.getDefiningOp<arith::ConstantOp>())
      continue;
    std::optional<ArrayRef<int64_t>> own = findFormerShape(operand, depth - 1);
    if (!own || shape.value_or(*own) != *own)
      return std::nullopt;
    shape = own;
  }
  return shape;
}

static Value remake(TileBuilder &b, Value tile, ArrayRef<int64_t> shape) {
  if (!isa<ShapedType>(tile.getType()))
    return tile;
  Operation *op = tile.getDefiningOp();
  Type type = tile::getTileType(shape, getElementTypeOrSelf(tile));
  if (!op->hasTrait<OpTrait::Elementwise>())
    return b.createOrFold<tile::ReshapeOp>(type, tile);
  IRMapping former;
  for (Value operand : op->getOperands())
    former.map(operand, remake(b, operand, shape));
  Value copy = b.clone(*op, former)->getResult(0);
  copy.setType(type);
  return copy;
}

static Value reduceLike(TileBuilder &b, tile::ReduceOp model, Value tile,
                        int64_t axis) {
  auto reduce = cast<tile::ReduceOp>(b.clone(*model));
  SmallVector<int64_t> shape(tile::getShape(tile));
  shape.erase(shape.begin() + axis);
  reduce.getSourcesMutable().assign(tile);
  reduce.setAxis(axis);
  reduce.getResult(0).setType(
      tile::getTileType(shape, getElementTypeOrSelf(tile)));
  return reduce.getResult(0);
}

static void reduceBeforeReshape(tile::ReduceOp outer) {
  Value totals = outer.getSources().front();
  auto mask = totals.getDefiningOp<tile::MaskOp>();
  auto inner =
      (mask ? mask.getSource() : totals).getDefiningOp<tile::ReduceOp>();
  if (!inner || !inner->hasOneUse() || !totals.hasOneUse() ||
      !getCombiner(outer) || !getCombiner(inner) ||
      getCombiner(outer)->getName() != getCombiner(inner)->getName() ||
      outer.getAxis() >= inner.getAxis())
    return;
  int64_t axis = outer.getAxisAttr().getInt();
  Value source = inner.getSources().front();
  SmallVector<int64_t> shape(tile::getShape(source));
  std::optional<ArrayRef<int64_t>> former = findFormerShape(source);
  if (!former ||
      former->take_front(axis + 1) != ArrayRef(shape).take_front(axis + 1) ||
      std::ssize(*former) == axis + 1 ||
      (mask && (mask.getLengthAxes().back() > axis ||
                mask.getFill() != outer.getIdentities().front())))
    return;

  TileBuilder b(outer);
  Value tile = remake(b, source, *former);
  if (mask)
    tile = tile::MaskOp::create(b, tile, mask.getLengths(),
                                mask.getLengthAxes(), mask.getFill());
  shape.erase(shape.begin() + axis);
  tile = tile::ReshapeOp::create(
      b, tile::getTileType(shape, getElementTypeOrSelf(tile)),
      reduceLike(b, outer, tile, axis));
  outer.getResult(0).replaceAllUsesWith(
      reduceLike(b, inner, tile, inner.getAxisAttr().getInt() - 1));
  outer.erase();
}

namespace {
struct ReduceBeforeReshape
    : impl::ReduceBeforeReshapeBase<ReduceBeforeReshape> {
  void runOnOperation() override { getOperation()->walk(reduceBeforeReshape); }
};
} // namespace

} // namespace tilec
