#include "compiler/frontend/Division.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace tilec::frontend {

/// `b` is not 0, nor is it -1 if it is signed.
static Value divideSafely(Emitter &e, Division kind, bool isSigned, Value a,
                          Value b) {
  Type type = a.getType();
  if (kind == Division::Floor)
    return isSigned ? Value(e.create<arith::FloorDivSIOp>(a, b))
                    : e.create<arith::DivUIOp>(a, b);
  if (kind == Division::Ceiling && isSigned)
    return e.create<arith::CeilDivSIOp>(a, b);
  Value zero = e.createZero(type);
  if (kind == Division::Ceiling) {
    Value hasRest =
        e.compare(CmpIPredicate::ne, e.create<arith::RemUIOp>(a, b), zero);
    return e.add(e.create<arith::DivUIOp>(a, b),
                 e.create<arith::ExtUIOp>(type, hasRest));
  }

  int64_t known = matchInteger(b).value_or(0);
  if (known > 0 && llvm::isPowerOf2_64(known))
    return e.create<arith::AndIOp>(a, e.createInteger(known - 1, type));
  if (!isSigned)
    return e.create<arith::RemUIOp>(a, b);
  // `remsi` has the sign of `a`, and the result must have that of `b`.
  Value rest = e.create<arith::RemSIOp>(a, b);
  Value isWrong = e.compare(CmpIPredicate::slt, rest, zero);
  if (known <= 0)
    isWrong = e.select(e.compare(CmpIPredicate::slt, b, zero),
                       e.compare(CmpIPredicate::sgt, rest, zero), isWrong);
  return e.select(isWrong, e.add(rest, b), rest);
}

Value createDivision(Emitter &e, Division kind, bool isSigned, Value a,
                     Value b) {
  if (std::optional<int64_t> known = matchInteger(b);
      known && *known != 0 && *known != -1)
    return divideSafely(e, kind, isSigned, a, b);
  Type type = a.getType();
  Value zero = e.createZero(type);
  Value isZero = e.compare(CmpIPredicate::eq, b, zero), isUnsafe = isZero,
        isMinusOne;
  if (isSigned) {
    isMinusOne = e.compare(CmpIPredicate::eq, b, e.createInteger(-1, type));
    isUnsafe = e.create<arith::OrIOp>(isZero, isMinusOne);
  }
  Value result = divideSafely(e, kind, isSigned, a,
                              e.select(isUnsafe, e.createInteger(1, type), b));
  if (kind == Division::Remainder)
    return result;
  if (isSigned)
    result = e.select(isMinusOne, e.subtract(zero, a), result);
  return e.select(isZero, zero, result);
}

Value createFloatDivision(Emitter &e, bool isRemainder, Value a, Value b) {
  Type type = a.getType();
  Value zero = e.createZero(type);
  Value rest = e.create<arith::RemFOp>(a, b);
  Value isNegative = e.compare(CmpFPredicate::OLT, b, zero);
  Value isWrong =
      e.select(isNegative, e.compare(CmpFPredicate::OGT, rest, zero),
               e.compare(CmpFPredicate::OLT, rest, zero));
  if (isRemainder) {
    Value signedZero = e.select(isNegative, e.createFloat(-0.0, type), zero);
    return e.select(e.compare(CmpFPredicate::OEQ, rest, zero), signedZero,
                    e.select(isWrong, e.create<arith::AddFOp>(rest, b), rest));
  }
  Value plain = e.create<arith::DivFOp>(a, b);
  Value whole = e.create<arith::DivFOp>(e.create<arith::SubFOp>(a, rest), b);
  whole = e.select(
      isWrong, e.create<arith::SubFOp>(whole, e.createFloat(1, type)), whole);
  // Rounds to nearest, with ties downward; a zero takes the quotient's sign.
  Value floor = e.create<math::FloorOp>(whole);
  Value isNearer =
      e.compare(CmpFPredicate::OGT, e.create<arith::SubFOp>(whole, floor),
                e.createFloat(0.5, type));
  Value rounded = e.select(isNearer, e.create<math::CeilOp>(whole), floor);
  rounded = e.select(e.compare(CmpFPredicate::OEQ, whole, zero),
                     e.create<arith::MulFOp>(plain, zero), rounded);
  return e.select(e.compare(CmpFPredicate::OEQ, b, zero), plain, rounded);
}

} // namespace tilec::frontend
