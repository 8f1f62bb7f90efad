// `mma.sync`, which finishes before the next op starts.

#include "compiler/lower/Batches.h"
#include "compiler/lower/Conversions.h"
#include "compiler/lower/SharedTile.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

StringRef getOperandTypeName(Type element, bool isUnsigned) {
  return TypeSwitch<Type, StringRef>(element)
      .Case([](Float16Type) { return "f16"; })
      .Case([](BFloat16Type) { return "bf16"; })
      .Case([](Float32Type) { return "tf32"; })
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Case([](Float8E5M2Type) { return "e5m2"; })
      .Default(StringRef(isUnsigned ? "u8" : "s8"));
}

Fragment packLeftOperand(ThreadBuilder &b, ValueRange fragment, int64_t columns,
                         int64_t block, int64_t step) {
  int64_t perWord = 4 / tile::getElementBytes(fragment.front().getType());
  Fragment words;
  for (int64_t word : llvm::seq(4)) {
    int64_t row = (2 * block) + (word % 2),
            column = ((2 * step) + (word / 2)) * perWord;
    words.append(b.pack(fragment.slice((row * columns) + column, perWord)));
  }
  return words;
}

/// The word that has the scales of `block`, and which lanes of a quad give it.
static Fragment selectScales(ThreadBuilder &b, ValueRange words, int64_t block,
                             int64_t blocks) {
  int64_t inQuad = blocks / std::ssize(words);
  return {words[block / inQuad], b.constant(b.getI16Type(), block % inQuad)};
}

/// Adds to `sums` the product of fragments that are 32 bytes deep, by the
/// instruction `text`. Its last operands are the scales of each block of rows
/// and of columns, if there are any.
static void issueFragments(ThreadBuilder &b, StringRef text, Fragment &sums,
                           ArrayRef<int64_t> shape, ValueRange lhs,
                           ValueRange rhs, ValueRange rowScales = {},
                           ValueRange columnScales = {}) {
  int64_t perWord = 4 / tile::getElementBytes(lhs.front().getType()),
          blocks = shape[1] / 2;
  for (int64_t m : llvm::seq(shape[0] / 2)) {
    Fragment rows = packLeftOperand(b, lhs, 2 * perWord, m, 0);
    for (int64_t n : llvm::seq(blocks)) {
      Fragment operands = rows;
      operands.append(
          b.pack(llvm::map_to_vector(llvm::seq(2 * perWord), [&](int64_t row) {
            return rhs[(row * blocks) + n];
          })));
      if (!rowScales.empty()) {
        operands.append(selectScales(b, rowScales, m, shape[0] / 2));
        operands.append(selectScales(b, columnScales, n, blocks));
      }
      auto getSum = [&](int64_t i) -> Value & {
        return sums[flatten({(2 * m) + (i / 2), (2 * n) + (i % 2)}, shape)];
      };
      Fragment updated = updatePtx(
          b, text, {getSum(0), getSum(1), getSum(2), getSum(3)}, operands);
      for (auto [i, sum] : llvm::enumerate(updated))
        getSum(i) = sum;
    }
  }
}

/// The sums, the two factors and the sums again.
static std::string listMatrices() {
  return llvm::formatv("{0}, {1}, {2}, {0}", listOperands(0, 4),
                       listOperands(4, 4), listOperands(8, 2));
}

static void multiplyFragments(ThreadBuilder &b, Fragment &sums,
                              ArrayRef<int64_t> shape, ValueRange lhs,
                              ValueRange rhs, Type left, Type right,
                              bool isUnsigned) {
  std::string text =
      llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {4};",
                    getStepDepth(left), left.isInteger() ? "s32" : "f32",
                    getOperandTypeName(left, isUnsigned),
                    getOperandTypeName(right, isUnsigned), listMatrices());
  issueFragments(b, text, sums, shape, lhs, rhs);
}

/// The same for the step of `op` that starts at `k`, with its scales.
static void multiplyScaled(ThreadBuilder &b, MmaOp op, int64_t k,
                           Fragment &sums, ArrayRef<int64_t> shape,
                           ValueRange lhs, ValueRange rhs) {
  auto name = [](Value codes) {
    Type element = getElementTypeOrSelf(codes);
    return element.isFloat() ? getOperandTypeName(element, false) : "e2m1";
  };
  Value scales = op.getScales().front();
  int64_t words = tile::getShape(scales).front(),
          perStep = 4 * words * kStepBytes / op.getDepthAttr().getInt(),
          byte = k / kStepBytes * perStep;
  std::string text = llvm::formatv(
      "mma.sync.aligned.m16n8k{0}.row.col.kind::{1}.block_scale.scale_vec::{2}"
      "X.f32.{3}.{4}.f32.{5} {6}, $10, {{{7}, $11}, $12, {{{7}, $13};",
      perStep == 1 ? 32 : 64,
      std::array{"mxf8f6f4", "mxf4", "mxf4nvf4"}[llvm::Log2_64(perStep)],
      perStep, name(op.getA()), name(op.getB()),
      getElementTypeOrSelf(scales).isFloat() ? "ue4m3" : "ue8m0",
      listMatrices(), byte % 4);
  auto takeWord = [&](Value all) {
    Fragment own = b.get(all);
    size_t size = own.size() / words;
    return b.pack(ArrayRef(own).slice(byte / 4 * size, size));
  };
  issueFragments(b, text, sums, shape, lhs, rhs, takeWord(scales),
                 takeWord(op.getScales().back()));
}

/// `count` columns, from `first`, of a fragment of `rows` rows.
static Fragment takeColumns(ValueRange fragment, size_t rows, size_t first,
                            size_t count) {
  Fragment part;
  for (size_t row : llvm::seq(rows))
    llvm::append_range(
        part, fragment.slice((row * fragment.size() / rows) + first, count));
  return part;
}

/// The same for `f64`, of which a step is 4 deep. Only Hopper and its heirs
/// take 16 rows at once.
static void multiplyDoubles(ThreadBuilder &b, Fragment &sums,
                            ArrayRef<int64_t> shape, ValueRange lhs,
                            ValueRange rhs, int64_t rowsAtOnce) {
  int64_t rows = rowsAtOnce / 8;
  std::string text = llvm::formatv(
      "mma.sync.aligned.m{0}n8k4.row.col.f64.f64.f64.f64 {1}, {2}, {3}, {1};",
      rowsAtOnce, listOperands(0, 2 * rows), listOperands(2 * rows, rows),
      listOperands(3 * rows, 1));
  for (const Position &at : listPositions({shape[0] / rows, shape[1] / 2})) {
    auto places = llvm::map_to_vector(llvm::seq(2 * rows), [&](int64_t i) {
      return &sums[flatten({(rows * at[0]) + (i / 2), (2 * at[1]) + (i % 2)},
                           shape)];
    });
    Fragment operands(lhs.slice(rows * at[0], rows));
    operands.push_back(rhs[at[1]]);
    Fragment updated = updatePtx(
        b, text, llvm::to_vector_of<Value>(llvm::make_pointee_range(places)),
        operands);
    for (auto [place, sum] : llvm::zip_equal(places, updated))
      *place = sum;
  }
}

/// Hopper and the B200 may be given the PTX for `sm_89`, and ptxas's stand-in
/// for the instruction there gives NaN on a constant operand.
bool PtxEmitter::useFp8Mma(bool mayBeConstant) {
  if (target.capability != 120 && (target.capability != 89 || mayBeConstant))
    return false;
  requirePtx(84);
  return true;
}

void PtxEmitter::multiply(MmaOp op, const Layout &layout, Value matrix,
                          ValueRange left, Fragment &sums) {
  Position shape = layout.getFragmentShape();
  Type leftType = getElementTypeOrSelf(op.getA()),
       rightType = getElementTypeOrSelf(op.getB());
  int64_t elementBytes = tile::getElementBytes(leftType),
          depth = getStepDepth(leftType);
  auto read = [&](Value buffer, bool transposed, const Layout &wanted,
                  ArrayRef<int64_t> origin, Position at) {
    for (auto [coordinate, start] : llvm::zip(at, origin))
      coordinate += start;
    return getSharedTile(b, buffer)
        .transposeIf(transposed)
        .getMatrix(b, matrix)
        .read(*this, wanted, at);
  };
  // What lies outside a buffer reads as a constant zero.
  ArrayRef<int64_t> sides = op.getType().getShape().take_back(2);
  bool mayBeConstant =
      !left.empty() || op.getDepthAttr().getInt() % depth != 0 ||
      layout.getExtent(0) != sides[0] || layout.getExtent(1) != sides[1];
  int64_t first = op.getFirstAttr().getInt();
  for (int64_t k = first; k < first + op.getDepthAttr().getInt(); k += depth) {
    // A quad of lanes shares each row's positions.
    Fragment lhs = !left.empty()
                       ? takeColumns(left, shape[0], k / 4, depth / 4)
                       : read(op.getA(), op.getTransposeA(),
                              getLeftOperand(layout, depth, elementBytes),
                              op.getOriginA(), {0, k});
    Fragment rhs = read(op.getB(), op.getTransposeB(),
                        getRightOperand(layout, depth, elementBytes),
                        op.getOriginB(), {k, 0});
    if (!op.getScales().empty()) {
      requireFamily();
      multiplyScaled(b, op, k, sums, shape, lhs, rhs);
      continue;
    }
    if (leftType.isF64()) {
      multiplyDoubles(b, sums, shape, lhs, rhs,
                      target.capability >= 90 ? 16 : 8);
      continue;
    }
    if (!leftType.isFloat(8) || useFp8Mma(mayBeConstant)) {
      multiplyFragments(b, sums, shape, lhs, rhs, leftType, rightType,
                        op.getIsUnsigned());
      continue;
    }
    // Two steps in f16 pair the same terms.
    for (auto [operand, type] : {std::pair(&lhs, leftType), {&rhs, rightType}})
      for (Value &value : *operand)
        value =
            convert(*this, value, type, b.getF16Type(), /*isUnsigned=*/false);
    for (size_t half : {0, 1})
      multiplyFragments(
          b, sums, shape, takeColumns(lhs, shape[0], 4 * half, 4),
          ArrayRef(rhs).slice(half * rhs.size() / 2, rhs.size() / 2),
          b.getF16Type(), b.getF16Type(), false);
  }
}

void PtxEmitter::lower(MmaOp op) {
  multiplyEachMatrix(b, op,
                     [&](auto &&...product) { multiply(op, product...); });
}

} // namespace tilec::nvidia
