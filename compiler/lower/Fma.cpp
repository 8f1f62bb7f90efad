// The dot that every GPU has, on its ordinary ALUs.

#include "compiler/lower/Conversions.h"
#include "compiler/lower/Lowering.h"
#include "compiler/lower/SharedTile.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

void Lowering::lowerToFma(MmaOp op) {
  Layout layout = getLayout(op.getType());
  unsigned rows = layout.getRank() - 2, columns = rows + 1;
  Type sumType = op.getType().getElementType();
  int64_t first = op.getFirstAttr().getInt(),
          depth = op.getDepthAttr().getInt();
  // Each iteration takes many steps, so that it can read vectors along them,
  // and the assembler can start one step's reads during the step before.
  constexpr int64_t kSumsInBody = 1024;
  int64_t words = layout.count(Unit::Register) *
                  llvm::divideCeilSigned(sumType.getIntOrFloatBitWidth(), 32),
          steps = std::gcd<int64_t>(
              std::gcd(first, depth),
              llvm::PowerOf2Ceil(std::clamp(kSumsInBody / words, 2L, 16L)));
  auto loop = scf::ForOp::create(b, b.i32(first), b.i32(first + depth),
                                 b.i32(steps), b.get(op.getAcc()));
  b.setInsertionPointToStart(loop.getBody());

  auto readOperand = [&](Value buffer, bool transposed,
                         ArrayRef<int64_t> origin, unsigned depthAxis) {
    Layout slice = layout.withAxis(depthAxis, {Digit::reg(steps)});
    Fragment fragment =
        getSharedTile(b, buffer)
            .transposeIf(transposed)
            .readAt(gpu, slice, origin, depthAxis, loop.getInductionVar());
    Type from = getElementTypeOrSelf(buffer);
    for (Value &value : fragment) {
      if (sumType.isFloat())
        value = convert(gpu, value, from, sumType, op.getIsUnsigned());
      else if (op.getIsUnsigned() || from.isInteger(1) || from == sumType)
        value = b.resize(value, sumType.getIntOrFloatBitWidth());
      else
        value = arith::ExtSIOp::create(b, sumType, value);
    }
    return [=, shape = slice.getFragmentShape()](Position at, int64_t step) {
      at[depthAxis] = step;
      return fragment[flatten(at, shape)];
    };
  };
  auto lhs =
      readOperand(op.getA(), op.getTransposeA(), op.getOriginA(), columns);
  auto rhs = readOperand(op.getB(), op.getTransposeB(), op.getOriginB(), rows);
  Fragment sums(loop.getRegionIterArgs());
  SmallVector<Position> positions = listPositions(layout.getFragmentShape());
  for (int64_t step : llvm::seq(steps))
    for (auto [sum, at] : llvm::zip_equal(sums, positions))
      sum = sumType.isFloat()
                ? LLVM::FMAOp::create(b, lhs(at, step), rhs(at, step), sum)
                : b.add(sum, b.mul(lhs(at, step), rhs(at, step)));
  scf::YieldOp::create(b, sums);
  b.setInsertionPointAfter(loop);
  b.set(op, loop.getResults());
}

} // namespace tilec::lower
