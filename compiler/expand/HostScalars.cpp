#include "compiler/expand/HostScalars.h"

#include "compiler/analysis/ScalarSlice.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

/// Each takes one or more of a launch's parameters, which are few.
constexpr size_t kMaxDivisions = 32, kMaxHostValues = 32;
constexpr int kMaxDepth = 16;

Divisor Divisor::get(TileBuilder &b, Value value) {
  return {value, b.udiv(b.i64(-1), value)};
}

std::pair<Value, Value> Divisor::divide(TileBuilder &b, Value number) const {
  if (matchPattern(value, m_Constant()))
    return {b.udiv(number, value), b.urem(number, value)};
  // The estimate is right, or one too small.
  Value quotient =
      arith::MulUIExtendedOp::create(b, number, reciprocal).getHigh();
  Value rest = b.sub(number, b.mul(quotient, value));
  Value isRight = b.ult(rest, value);
  return {b.select(isRight, quotient, b.add(quotient, 1)),
          b.select(isRight, rest, b.sub(rest, value))};
}

/// Moves the integer arithmetic behind `value` to the host, if all of it can
/// go.
static bool moveToHost(Value value, Operation *grid, int depth = kMaxDepth) {
  auto isOnHost = [&](Value operand) {
    return !grid->isAncestor(operand.getParentBlock()->getParentOp());
  };
  auto ops = findArithmetic(value, isOnHost, depth);
  if (!ops || !llvm::all_of(*ops, [](Operation *op) {
        return op->getResult(0).getType().isInteger();
      }))
    return false;
  for (Operation *op : *ops)
    op->moveBefore(grid);
  return true;
}

void moveInvariantsToHost(Operation *program) {
  size_t left = kMaxHostValues;
  program->walk([&](Operation *op) {
    if (left > 0 && isa<arith::ArithDialect>(op->getDialect()) &&
        op->getNumResults() == 1 && !isa<arith::ConstantOp>(op) &&
        moveToHost(op->getResult(0), program, /*depth=*/2))
      --left;
  });
}

static Value negateIf(TileBuilder &b, Value condition, Value number) {
  return b.select(condition, b.sub(b.i64(0), number), number);
}

/// What `op` gives, from the size of its divisor, which is not 0 or -1.
static Value divideSigned(Operation *op, const Divisor &size) {
  TileBuilder b(op);
  Value number = op->getOperand(0), isNegative = b.slt(number, 0);
  auto [quotient, rest] = size.divide(b, negateIf(b, isNegative, number));
  if (isa<arith::RemSIOp>(op))
    return negateIf(b, isNegative, rest);
  Value signsDiffer = b.ne(isNegative, b.slt(op->getOperand(1), 0));
  Value roundsOut = b.bitAnd(
      b.ne(rest, 0), b.eq(signsDiffer, int64_t{isa<arith::FloorDivSIOp>(op)}));
  return negateIf(b, signsDiffer, b.add(quotient, b.resize(roundsOut, 64)));
}

Value countItems(TileBuilder &b, ValueRange counts) {
  Value total = b.i64(1);
  for (Value count : counts)
    total = b.mul(total, b.smax(count, 0));
  return total;
}

void divideByReciprocals(tile::GridOp grid) {
  SmallVector<Operation *> divisions;
  grid.walk([&](Operation *op) {
    if (divisions.size() < kMaxDivisions &&
        isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemSIOp>(op) &&
        op->getResult(0).getType().isInteger(64) &&
        !matchPattern(op->getOperand(1), m_Constant()))
      divisions.push_back(op);
  });
  DenseMap<Value, Divisor> sizes;
  for (Operation *op : divisions) {
    Value by = op->getOperand(1);
    if (!sizes.contains(by)) {
      if (moveToHost(op->getResult(0), grid) || !moveToHost(by, grid))
        continue;
      TileBuilder host(grid);
      sizes[by] = Divisor::get(host, negateIf(host, host.slt(by, 0), by));
    }
    op->replaceAllUsesWith(ValueRange(divideSigned(op, sizes[by])));
    op->erase();
  }
}

} // namespace tilec
