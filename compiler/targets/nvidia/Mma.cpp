// The dots that finish before the next op starts: `mma.sync` and FMA.

#include "compiler/targets/nvidia/Lowering.h"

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
      getOperandTypeName(element, isUnsigned), b.listOperands(0, 4),
      b.listOperands(4, 4), b.listOperands(8, 2));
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
      Fragment updated = b.updatePtx(
          text, {getSum(0), getSum(1), getSum(2), getSum(3)}, operands);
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

Fragment Lowering::lowerToMmaSync(MmaOp op) {
  Layout layout = getLayout(op.getType());
  Position shape = layout.getFragmentShape();
  Type left = getElementTypeOrSelf(op.getA()),
       right = getElementTypeOrSelf(op.getB());
  int64_t elementBytes = tile::getElementBytes(left), depth = 32 / elementBytes;

  Fragment sums = get(op.getAcc());
  int64_t first = op.getFirstAttr().getInt();
  for (int64_t k = first; k < first + op.getDepthAttr().getInt(); k += depth) {
    // A quad of lanes shares each row's positions.
    Fragment a =
        !isa<BufferType>(op.getA().getType())
            ? takeColumns(get(op.getA()), shape[0], k / 4, depth / 4)
            : getBuffer(op.getA())
                  .transposeIf(op.getTransposeA())
                  .read(*this, getLeftOperand(layout, depth, elementBytes),
                        {0, k});
    Fragment b =
        getBuffer(op.getB())
            .transposeIf(op.getTransposeB())
            .read(*this, getRightOperand(layout, depth, elementBytes), {k, 0});
    if (!left.isFloat(8)) {
      multiplyFragments(*this, sums, shape, a, b, left, op.getIsUnsigned());
      continue;
    }
    // Only some GPUs have the 8-bit float instruction, and ptxas's stand-in for
    // it gives NaN on a constant operand. Two steps in f16 pair the same terms.
    for (auto [operand, type] : {std::pair(&a, left), {&b, right}})
      for (Value &value : *operand)
        value = convert(value, type, getF16Type(), /*isUnsigned=*/false);
    for (size_t half : {0, 1})
      multiplyFragments(*this, sums, shape,
                        takeColumns(a, shape[0], 4 * half, 4),
                        ArrayRef(b).slice(half * b.size() / 2, b.size() / 2),
                        getF16Type(), false);
  }
  return sums;
}

Fragment Lowering::lowerToFma(MmaOp op) {
  Layout layout = getLayout(op.getType());
  unsigned rows = layout.getRank() - 2, columns = rows + 1;
  Type sumType = op.getType().getElementType();
  int64_t first = op.getFirstAttr().getInt(),
          depth = op.getDepthAttr().getInt();
  // Each iteration takes many steps, so that it can read vectors along them,
  // and ptxas can start one step's reads during the step before.
  constexpr int64_t kSumsInBody = 1024;
  int64_t words = layout.count(Unit::Register) *
                  llvm::divideCeilSigned(sumType.getIntOrFloatBitWidth(), 32),
          steps = std::gcd<int64_t>(
              std::gcd(first, depth),
              llvm::PowerOf2Ceil(std::clamp(kSumsInBody / words, 2L, 16L)));
  auto loop = scf::ForOp::create(*this, i32(first), i32(first + depth),
                                 i32(steps), get(op.getAcc()));
  setInsertionPointToStart(loop.getBody());

  auto readOperand = [&](Value buffer, bool transposed, unsigned depthAxis) {
    Layout slice = layout.withAxis(depthAxis, {Digit::reg(steps)});
    Fragment fragment =
        getBuffer(buffer)
            .transposeIf(transposed)
            .readAt(*this, slice, depthAxis, loop.getInductionVar());
    Type from = getElementTypeOrSelf(buffer);
    for (Value &value : fragment) {
      if (sumType.isFloat())
        value = convert(value, from, sumType, op.getIsUnsigned());
      else if (op.getIsUnsigned() || from.isInteger(1) || from == sumType)
        value = resize(value, sumType.getIntOrFloatBitWidth());
      else
        value = arith::ExtSIOp::create(*this, sumType, value);
    }
    return [=, shape = slice.getFragmentShape()](Position at, int64_t step) {
      at[depthAxis] = step;
      return fragment[flatten(at, shape)];
    };
  };
  auto a = readOperand(op.getA(), op.getTransposeA(), columns);
  auto b = readOperand(op.getB(), op.getTransposeB(), rows);
  Fragment sums(loop.getRegionIterArgs());
  SmallVector<Position> positions = listPositions(layout.getFragmentShape());
  for (int64_t step : llvm::seq(steps))
    for (auto [sum, at] : llvm::zip_equal(sums, positions))
      sum = sumType.isFloat()
                ? LLVM::FMAOp::create(*this, a(at, step), b(at, step), sum)
                : add(sum, mul(a(at, step), b(at, step)));
  scf::YieldOp::create(*this, sums);
  setInsertionPointAfter(loop);
  return loop.getResults();
}

void Lowering::lower(MmaOp op) {
  set(op,
      isa<FmaAttr>(op.getPlan().getBy()) ? lowerToFma(op) : lowerToMmaSync(op));
}

} // namespace tilec::nvidia
