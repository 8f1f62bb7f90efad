// `mma.sync`, which finishes before the next op starts.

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

/// Adds to `sums` the product of fragments that are 32 bytes deep.
static void multiplyFragments(ThreadBuilder &b, Fragment &sums,
                              ArrayRef<int64_t> shape, ValueRange lhs,
                              ValueRange rhs, Type element, bool isUnsigned) {
  int64_t perWord = 4 / tile::getElementBytes(element), blocks = shape[1] / 2;
  std::string text = llvm::formatv(
      "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};",
      8 * perWord, element.isInteger() ? "s32" : "f32",
      getOperandTypeName(element, isUnsigned), listOperands(0, 4),
      listOperands(4, 4), listOperands(8, 2));
  for (int64_t m : llvm::seq(shape[0] / 2)) {
    Fragment rows = packLeftOperand(b, lhs, 2 * perWord, m, 0);
    for (int64_t n : llvm::seq(blocks)) {
      Fragment operands = rows;
      operands.append(
          b.pack(llvm::map_to_vector(llvm::seq(2 * perWord), [&](int64_t row) {
            return rhs[(row * blocks) + n];
          })));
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

/// `count` columns, from `first`, of a fragment of `rows` rows.
static Fragment takeColumns(ValueRange fragment, size_t rows, size_t first,
                            size_t count) {
  Fragment part;
  for (size_t row : llvm::seq(rows))
    llvm::append_range(
        part, fragment.slice((row * fragment.size() / rows) + first, count));
  return part;
}

void PtxEmitter::lower(MmaOp op) {
  Layout layout = getLayout(op.getType());
  Position shape = layout.getFragmentShape();
  Type left = getElementTypeOrSelf(op.getA()),
       right = getElementTypeOrSelf(op.getB());
  int64_t elementBytes = tile::getElementBytes(left), depth = 32 / elementBytes;

  Fragment sums = b.get(op.getAcc());
  int64_t first = op.getFirstAttr().getInt();
  for (int64_t k = first; k < first + op.getDepthAttr().getInt(); k += depth) {
    // A quad of lanes shares each row's positions.
    Fragment lhs =
        !isa<BufferType>(op.getA().getType())
            ? takeColumns(b.get(op.getA()), shape[0], k / 4, depth / 4)
            : getSharedTile(b, op.getA())
                  .transposeIf(op.getTransposeA())
                  .read(*this, getLeftOperand(layout, depth, elementBytes),
                        {0, k});
    Fragment rhs =
        getSharedTile(b, op.getB())
            .transposeIf(op.getTransposeB())
            .read(*this, getRightOperand(layout, depth, elementBytes), {k, 0});
    if (!left.isFloat(8)) {
      multiplyFragments(b, sums, shape, lhs, rhs, left, op.getIsUnsigned());
      continue;
    }
    // Only some GPUs have the 8-bit float instruction, and ptxas's stand-in for
    // it gives NaN on a constant operand. Two steps in f16 pair the same terms.
    for (auto [operand, type] : {std::pair(&lhs, left), {&rhs, right}})
      for (Value &value : *operand)
        value =
            convert(*this, value, type, b.getF16Type(), /*isUnsigned=*/false);
    for (size_t half : {0, 1})
      multiplyFragments(
          b, sums, shape, takeColumns(lhs, shape[0], 4 * half, 4),
          ArrayRef(rhs).slice(half * rhs.size() / 2, rhs.size() / 2),
          b.getF16Type(), false);
  }
  b.set(op, sums);
}

} // namespace tilec::nvidia
