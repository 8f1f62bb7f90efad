#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Rearrange.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

/// A precision that is for another type is let pass, so that one kernel can
/// name it for whichever of its types it suits.
static FailureOr<tile::Precision> getPrecision(Emitter &e, const Operand *given,
                                               ElementType type) {
  if (!given)
    return tile::Precision::Full;
  const auto *name = given->as<String>();
  std::optional<tile::Precision> precision =
      name ? tile::symbolizePrecision(**name) : std::nullopt;
  if (!precision)
    // NOLINTBEGIN(modernize-raw-string-literal): messages are plain literals.
    return e.error(given->range,
                   "the precision of a dot is \"full\", \"tf32\" or \"fast\"");
  // NOLINTEND(modernize-raw-string-literal)
  bool applies = precision == tile::Precision::TF32 ? type == ElementType::F32
                                                    : isFloat8(type);
  return applies ? *precision : tile::Precision::Full;
}

static FailureOr<Tile> expectMatrix(Emitter &e, const Operand &operand) {
  FailureOr<Tile> tile = expectTile(e, operand);
  if (failed(tile))
    return failure();
  if (tile->getRank() == 0)
    return e.error(operand.range, "'{}' is a scalar; multiply by it with '*'",
                   operand.range);
  if (tile->getRank() > 3)
    return e.error(operand.range,
                   "'{}' has the shape {}, but a dot has at most one batch "
                   "axis; merge them with 'reshape'",
                   operand.range, describe(tile->shape));
  return tile;
}

/// Multiplies matrices whose inner capacities are equal, giving `shape`.
static Tile createDot(Emitter &e, Tile a, Tile b, const Shape &shape,
                      tile::Precision precision) {
  Axis inner = a.shape.back();
  inner.unite(b.shape.end()[-2]);
  // Missing positions hold anything, and zero times NaN is not zero: so both
  // operands are cleared.
  auto prepare = [&](Tile operand, int64_t fromEnd) {
    if (operand.type == ElementType::Bool)
      operand = convert(e, operand, ElementType::I8);
    int64_t axis = operand.getRank() - fromEnd;
    operand.shape[axis] = inner;
    operand = mask(e, operand, e.createZero(e.getType(operand.type)), axis);
    Shape batched(shape.begin(), shape.end() - 2);
    llvm::append_range(batched, ArrayRef(operand.shape).take_back(2));
    return broadcast(e, operand, batched).value;
  };
  Value left = prepare(a, 1), right = prepare(b, 2);
  ElementType type = getAccumulatorType(a.type);
  Value zero = e.createZero(e.getType(type, shape));
  return {
      e.create<tile::DotOp>(left, right, zero, precision, isUnsigned(a.type)),
      type, shape};
}

Object multiplyMatrices(Emitter &e, const Operand &a, const Operand &b,
                        const Operand *precision) {
  FailureOr<Tile> left = expectMatrix(e, a), right = expectMatrix(e, b);
  if (failed(left) || failed(right))
    return failure();
  if (left->type != right->type &&
      !(isFloat8(left->type) && isFloat8(right->type)))
    return e.error(
        e.site,
        "a dot's operands have one type, but '{}' is {} and '{}' is {}; "
        "convert one with '.to'",
        a.range, getName(left->type), b.range, getName(right->type));
  // As in NumPy, a vector is a row on the left and a column on the right.
  bool isRow = left->getRank() == 1, isColumn = right->getRank() == 1;
  Tile x = isRow ? insertAxis(e, *left, 0) : *left;
  Tile y = isColumn ? insertAxis(e, *right, 1) : *right;
  int64_t columns = x.shape.back().capacity, rows = y.shape.end()[-2].capacity;
  if (columns != rows) {
    Report &report = e.error(
        e.site,
        "'{}' has the shape {} and '{}' has {}, but the columns of "
        "the first must be as many as the rows of the second",
        a.range, describe(left->shape), b.range, describe(right->shape));
    if (y.getRank() == 2 && y.shape.back().capacity == columns)
      report.note(b.range, "to transpose this, add '.T'");
    return report;
  }

  Shape shape(x.shape.begin(), x.shape.end() - 2);
  Tile batch{nullptr, y.type, {y.shape.begin(), y.shape.end() - 2}};
  FailureOr<tile::Precision> chosen = getPrecision(e, precision, x.type);
  if (failed(chosen) || failed(meetShape(e, shape, batch, b.range)))
    return failure();
  shape.push_back(x.shape.end()[-2]);
  shape.push_back(y.shape.back());
  if (failed(checkShape(e, shape)))
    return failure();
  Tile result = createDot(e, x, y, shape, *chosen);
  if (isRow)
    result = removeAxis(e, result, result.getRank() - 2);
  return isColumn ? removeAxis(e, result, result.getRank() - 1) : result;
}

} // namespace tilec::frontend
