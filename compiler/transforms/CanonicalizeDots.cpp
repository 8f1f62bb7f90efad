// A dot with a vector uses each element of its matrix once, so memory sets its
// pace and a matrix unit would only stand in the way: it becomes a sum of
// products. And a batch of matrices is loaded with the batch first, where a
// buffer wants it. The transpose of an outer product is made the other way
// round.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include <map>

using namespace mlir;

namespace tilec {

#define GEN_PASS_DEF_CANONICALIZEDOTS
#include "compiler/transforms/Passes.h.inc"

static Value reshape(TileBuilder &b, Value tile, ArrayRef<int64_t> shape) {
  return b.createOrFold<tile::ReshapeOp>(
      tile::getTileType(shape, getElementTypeOrSelf(tile)), tile);
}

static void expandVectorDot(tile::DotOp dot) {
  SmallVector<int64_t> shape(dot.getType().getShape());
  int64_t columns = std::ssize(shape) - 1, rows = columns - 1;
  if (shape[rows] != 1 && shape[columns] != 1)
    return;
  TileBuilder b(dot);
  Type element = dot.getType().getElementType();
  auto widen = [&](Value operand) -> Value {
    Type wide = tile::getTileType(tile::getShape(operand), element);
    if (operand.getType() == wide)
      return operand;
    if (element.isFloat())
      return tile::ConvertOp::create(b, wide, operand);
    return dot.getIsUnsigned()
               ? b.resize(operand, element.getIntOrFloatBitWidth())
               : arith::ExtSIOp::create(b, wide, operand);
  };
  auto add = [&](Value x, Value y) {
    return element.isFloat() ? b.apply<arith::AddFOp>(x, y) : b.add(x, y);
  };

  // The contraction is along `depth` of the matrix, and the vector is spread
  // along the other axis.
  bool isRow = shape[columns] != 1;
  int64_t depth = isRow ? rows : columns;
  Value matrix = widen(isRow ? dot.getB() : dot.getA());
  SmallVector<int64_t> line(tile::getShape(matrix)),
      axes = llvm::to_vector(llvm::seq(rows));
  line.erase(line.begin() + (isRow ? columns : rows));
  axes.push_back(depth);
  Value vector = tile::BroadcastOp::create(
      b, matrix.getType(),
      widen(reshape(b, isRow ? dot.getA() : dot.getB(), line)), axes);
  Value products = element.isFloat() ? b.apply<arith::MulFOp>(matrix, vector)
                                     : b.mul(matrix, vector);

  shape.erase(shape.begin() + depth);
  auto sum =
      tile::ReduceOp::create(b, tile::getTileType(shape, element), products,
                             b.zero(element), depth, /*commutative=*/true);
  Block *combiner = b.createBlock(&sum.getCombiner(), {}, {element, element},
                                  {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(
      b, add(combiner->getArgument(0), combiner->getArgument(1)));
  b.setInsertionPoint(dot);
  Value result = reshape(b, sum.getResult(0), dot.getType().getShape());
  dot.replaceAllUsesWith(isZero(dot.getAcc()) ? result
                                              : add(dot.getAcc(), result));
  dot.erase();
}

/// Leaves at most a transpose of the last two axes between a batch's load and
/// its dot.
static void loadBatchFirst(OpOperand &operand) {
  auto permute = operand.get().getDefiningOp<tile::PermuteOp>();
  auto load = (permute ? permute.getSource() : operand.get())
                  .getDefiningOp<tile::LoadOp>();
  if (!load || !load->hasOneUse() ||
      tile::getShape(load.getType()).size() != 3 || load.getMask() ||
      load.getOther() || cast<tile::AccessOpInterface>(*load).isGather())
    return;
  std::optional<Contiguity> contiguity = getContiguity(load);
  SmallVector<int64_t> rest{0, 1, 2},
      order(permute ? permute.getOrder() : ArrayRef(rest));
  if (contiguity && order[1] == contiguity->axis) {
    std::swap(order[1], order[2]);
    std::swap(rest[1], rest[2]);
  }
  SmallVector<int64_t> places = invertPermutationVector(order);
  load.setAxes(llvm::map_to_vector(load.getAxes(), [&](int64_t axis) {
    return axis < 0 ? axis : places[axis];
  }));
  // The lengths stand in the order of their axes.
  std::map<int64_t, Value> lengths;
  for (auto [axis, length] :
       llvm::zip_equal(load.getLengthAxes(), load.getLengths()))
    lengths[places[axis]] = length;
  load.setLengthAxes(
      llvm::to_vector_of<int64_t>(llvm::make_first_range(lengths)));
  load.getLengthsMutable().assign(
      llvm::to_vector(llvm::make_second_range(lengths)));
  load.getTile().setType(
      tile::getTileType(applyPermutation(tile::getShape(load.getType()), order),
                        getElementTypeOrSelf(load.getType())));
  TileBuilder b(operand.getOwner());
  if (permute)
    permute.setOrder(rest);
  else
    operand.set(b.createOrFold<tile::PermuteOp>(load.getTile(), rest));
}

/// Whether `tile` is at most `depth` steps of arithmetic on broadcasts.
static bool isOuterProduct(Value tile, int depth = 4) {
  Operation *op = tile.getDefiningOp();
  return isa_and_present<tile::BroadcastOp>(op) ||
         (op && depth > 0 && op->hasTrait<OpTrait::Elementwise>() &&
          op->hasOneUse() &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isOuterProduct(operand, depth - 1);
          }));
}

/// Such a tile with its axes in `order`. Only its small sources are permuted.
static Value remakeInOrder(TileBuilder &b, Value tile,
                           ArrayRef<int64_t> order) {
  Type type = tile::getTileType(applyPermutation(tile::getShape(tile), order),
                                getElementTypeOrSelf(tile));
  if (auto broadcast = tile.getDefiningOp<tile::BroadcastOp>()) {
    SmallVector<int64_t> sourceOrder, axes;
    for (auto [place, axis] : llvm::enumerate(order)) {
      const int64_t *found = llvm::find(broadcast.getAxes(), axis);
      if (found == broadcast.getAxes().end())
        continue;
      sourceOrder.push_back(found - broadcast.getAxes().begin());
      axes.push_back(place);
    }
    Value source = broadcast.getSource();
    return tile::BroadcastOp::create(
        b, type,
        axes.empty() ? source
                     : b.createOrFold<tile::PermuteOp>(source, sourceOrder),
        axes);
  }
  Operation *op = tile.getDefiningOp();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return remakeInOrder(b, operand, order);
  });
  return mlir::clone(b, op, type, operands)->getResult(0);
}

/// A left operand that is worked out as the dot wants it can stay in registers.
static void transposeOuterProduct(tile::DotOp dot) {
  auto permute = dot.getA().getDefiningOp<tile::PermuteOp>();
  auto merge = permute && permute.getOrder().size() == 2
                   ? permute.getSource().getDefiningOp<tile::ReshapeOp>()
                   : nullptr;
  if (!merge || !isOuterProduct(merge.getSource()))
    return;
  ArrayRef<int64_t> shape = tile::getShape(merge.getSource());
  for (size_t rowAxes : llvm::seq<size_t>(1, shape.size())) {
    if (llvm::product_of(shape.take_front(rowAxes)) !=
        tile::getShape(merge.getResult()).front())
      continue;
    auto order = llvm::to_vector(llvm::seq(std::ssize(shape)));
    std::ranges::rotate(order, order.begin() + rowAxes);
    TileBuilder b(dot);
    return dot.getAMutable().set(
        reshape(b, remakeInOrder(b, merge.getSource(), order),
                permute.getType().getShape()));
  }
}

namespace {
struct CanonicalizeDots : impl::CanonicalizeDotsBase<CanonicalizeDots> {
  void runOnOperation() override {
    getOperation()->walk(expandVectorDot);
    getOperation()->walk([](tile::DotOp dot) {
      transposeOuterProduct(dot);
      loadBatchFirst(dot.getAMutable());
      loadBatchFirst(dot.getBMutable());
    });
  }
};
} // namespace

} // namespace tilec
