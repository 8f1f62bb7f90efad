#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Packing.h"
#include "compiler/frontend/Rearrange.h"
#include "dialects/tile/TileOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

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

/// `operand` as it was before a `.T`, which leaves its elements where they were
/// loaded.
static std::optional<Operand> untranspose(const Operand &operand) {
  const auto *tile = operand.as<Tile>();
  auto permute = tile && tile->getRank() == 2
                     ? tile->value.getDefiningOp<tile::PermuteOp>()
                     : nullptr;
  if (!permute)
    return std::nullopt;
  return Operand(Tile{permute.getSource(),
                      tile->type,
                      {tile->shape[1], tile->shape[0]},
                      tile->packing,
                      nullptr,
                      nullptr,
                      tile->bytes},
                 operand.range);
}

/// Whether the products need no more than `type`. If that has 16 bits, they are
/// then made two at a time.
static bool scalesExactly(const Operand &matrix, const Operand &scales,
                          ElementType type) {
  const auto *codes = matrix.as<Tile>(), *factors = scales.as<Tile>();
  if (type == ElementType::F64 || !codes || !factors)
    return type == ElementType::F64;
  return (type == ElementType::BF16 &&
          factors->packing == PackedType::F8E8M0) ||
         ((type == ElementType::BF16 || type == ElementType::F16) &&
          codes->packing == PackedType::F4E2M1 &&
          factors->type == ElementType::F8E4M3);
}

/// `matrix` times `scales`, in `type`. The contraction lies `fromEnd` of their
/// axes.
static FailureOr<Tile> applyScales(Emitter &e, const Operand &matrix,
                                   const Operand &scales, int64_t fromEnd,
                                   ElementType type) {
  if (std::optional<Operand> turned = untranspose(matrix),
      turnedScales = untranspose(scales);
      turned && turnedScales) {
    FailureOr<Tile> scaled =
        applyScales(e, *turned, *turnedScales, 3 - fromEnd, type);
    return succeeded(scaled) ? permute(e, *scaled, {1, 0}) : scaled;
  }
  ElementType wide =
      scalesExactly(matrix, scales, type) ? type : ElementType::F32;
  FailureOr<Tile> tile = expectWidened(e, matrix, wide),
                  factors = expectWidened(e, scales);
  if (failed(tile) || failed(factors))
    return failure();
  int64_t axis = tile->getRank() - fromEnd;
  SmallVector<int64_t> wanted = getCapacities(tile->shape),
                       given = getCapacities(factors->shape);
  bool fits = axis >= 0 && given.size() == wanted.size() &&
              wanted[axis] % given[axis] == 0;
  if (fits)
    wanted[axis] = given[axis];
  if (!fits || wanted != given)
    return e.error(scales.range,
                   "'{}' has the shape {}, so its scales need that too, but "
                   "for a divisor of the contracted axis; these have {}",
                   matrix.range, describe(tile->shape),
                   describe(factors->shape));
  if (!isFloat(factors->type))
    return e.error(scales.range,
                   "scales are floats, but '{}' is {}; for powers of two, "
                   "write '.bitcast(f8e8m0)'",
                   scales.range, describe(scales));

  // Elements that have no scale do not exist.
  Shape shape = tile->shape, blocks = shape;
  int64_t size = shape[axis].capacity / given[axis];
  for (auto [number, own, scaled] : llvm::enumerate(shape, factors->shape))
    if (std::cmp_not_equal(number, axis))
      own.unite(scaled);
    else if (Value length = getLength(e, scaled))
      own.unite(
          {own.capacity,
           {{e.takeSerial(),
             e.create<arith::MinSIOp>(e.multiply(length, e.createIndex(size)),
                                      e.createIndex(own.capacity)),
             scaled.bounds.front().name}}});
  blocks[axis] = {given[axis]};
  blocks.insert(blocks.begin() + axis + 1, {size});
  auto axes = llvm::to_vector(llvm::seq(std::ssize(blocks)));
  axes.erase(axes.begin() + axis + 1);
  Tile product = reshape(e, convert(e, *tile, wide), blocks);
  product.value = e.create<arith::MulFOp>(
      product.value,
      broadcast(e, convert(e, *factors, wide), blocks, axes).value);
  return convert(e, reshape(e, product, shape), type);
}

namespace {
/// An operand and its scales, with the contraction along their rows.
struct Blocks {
  Tile codes, scales;

  bool isNibbles() const { return codes.packing == PackedType::F4E2M1; }
  int64_t getSize() const {
    return codes.shape[1].capacity / scales.shape[1].capacity;
  }
};
} // namespace

/// None unless they are MXFP8, MXFP4 or NVFP4, with scales in whole words.
static std::optional<Blocks> findBlocks(const std::optional<Operand> &codes,
                                        const std::optional<Operand> &scales) {
  if (!codes || !scales || !codes->is<Tile>() || !scales->is<Tile>() ||
      codes->as<Tile>()->getRank() != 2)
    return std::nullopt;
  Blocks blocks{*codes->as<Tile>(), *scales->as<Tile>()};
  bool isMx = blocks.scales.packing == PackedType::F8E8M0 &&
              blocks.getSize() == 32 &&
              (blocks.isNibbles() ||
               (isFloat8(blocks.codes.type) && !isFnuz(blocks.codes.type))),
       isNv = blocks.scales.type == ElementType::F8E4M3 &&
              blocks.getSize() == 16 && blocks.isNibbles();
  if ((!isMx && !isNv) || blocks.scales.shape[1].capacity % 4 != 0)
    return std::nullopt;
  return blocks;
}

/// Ties `meaning` to its blocks, which are cleared wherever `inner` ends short.
static Value keepBlocks(Emitter &e, const Blocks &blocks, const Axis &inner,
                        Value meaning) {
  Value codes =
            blocks.isNibbles() ? getBytes(e, blocks.codes) : blocks.codes.value,
        scales = blocks.scales.value, length;
  for (const Bound &bound : inner.bounds) {
    // The very length that a load has lets the load do the clearing.
    Value bytes = bound.length;
    if (auto twice = bytes.getDefiningOp<arith::MulIOp>(); blocks.isNibbles())
      bytes = twice && getConstantIntValue(twice.getRhs()) == 2
                  ? twice.getLhs()
                  : e.create<arith::DivUIOp>(bytes, e.createIndex(2));
    length = length ? e.create<arith::MinSIOp>(length, bytes) : bytes;
  }
  auto clear = [&](Value tile, Value from) {
    return e.create<tile::MaskOp>(tile, ValueRange(from), ArrayRef<int64_t>{1},
                                  e.createZero(getElementTypeOrSelf(tile)));
  };
  if (length) {
    int64_t blockBytes = tile::getShape(codes)[1] / tile::getShape(scales)[1];
    codes = clear(codes, length);
    scales = clear(scales, e.create<arith::DivUIOp>(
                               e.add(length, e.createIndex(blockBytes - 1)),
                               e.createIndex(blockBytes)));
  }
  return e.create<tile::ScaledOp>(meaning.getType(), codes, scales, meaning);
}

Object multiplyScaled(Emitter &e, std::array<Operand, 2> operands,
                      std::array<const Operand *, 2> scales,
                      const Operand *precision) {
  std::optional<ElementType> type;
  for (Operand &operand : operands) {
    if (!operand.is<Tile>())
      operand = {expectTile(e, operand), operand.range};
    if (const auto *tile = operand.as<Tile>();
        tile && !type && isFloat(tile->type) && !isFloat8(tile->type))
      type = tile->type;
  }
  std::array<Operand, 2> given = operands;
  for (auto [number, operand, scale] : llvm::enumerate(operands, scales)) {
    ElementType common = type.value_or(ElementType::BF16);
    FailureOr<Tile> tile = expectWidened(e, operand);
    if (failed(tile))
      return failure();
    // A float of 16 bits or more keeps its type, so that a clash is reported.
    if (const auto *own = operand.as<Tile>();
        isFloat(own->type) && !isFloat8(own->type))
      common = own->type;
    operand = {scale ? applyScales(e, operand, *scale,
                                   number == 0 || tile->getRank() == 1 ? 1 : 2,
                                   common)
                     : convert(e, *tile, common),
               operand.range};
  }
  Object product = multiplyMatrices(e, operands[0], operands[1], precision);
  auto dot = product.is<Tile>()
                 ? product.as<Tile>()->value.getDefiningOp<tile::DotOp>()
                 : nullptr;
  if (!dot || !scales[0] || !scales[1] || untranspose(given[0]))
    return product;
  std::optional<Blocks> left = findBlocks(given[0], *scales[0]),
                        right = findBlocks(untranspose(given[1]),
                                           untranspose(*scales[1]));
  if (!left || !right || left->isNibbles() != right->isNibbles() ||
      left->getSize() != right->getSize())
    return product;
  Axis inner = operands[0].as<Tile>()->shape[1];
  inner.unite(operands[1].as<Tile>()->shape[0]);
  auto transpose = [&](Value matrix) {
    return e.create<tile::PermuteOp>(matrix, ArrayRef<int64_t>{1, 0});
  };
  Value a = keepBlocks(e, *left, inner, dot.getA()),
        b = transpose(keepBlocks(e, *right, inner, transpose(dot.getB())));
  Tile result = *product.as<Tile>();
  result.value = e.create<tile::DotOp>(a, b, dot.getAcc(), dot.getPrecision(),
                                       /*is_unsigned=*/false);
  dot.erase();
  return result;
}

} // namespace tilec::frontend
