#ifndef TILEC_COMPILER_LOWER_REAL_H
#define TILEC_COMPILER_LOWER_REAL_H

#include "compiler/lower/Emitter.h"

namespace tilec::lower {

/// A float in one thread, with operators that emit its arithmetic, so that a
/// formula reads as one. Each rounds on its own; only `fma` fuses.
class Real {
public:
  Real(Emitter &gpu, Value value) : gpu(&gpu), value(value) {}
  operator Value() const { return value; }
  /// Another float in the same thread.
  Real wrap(Value other) const { return {*gpu, other}; }

  /// A value, or a constant of the other operand's type.
  struct Operand {
    Operand(Real real) : value(real) {}
    Operand(double constant) : constant(constant) {}
    Value value;
    double constant = 0;
  };
  Real like(Operand other) const {
    return {*gpu, other.value
                      ? other.value
                      : mlir::arith::ConstantOp::create(
                            gpu->b, gpu->b.getFloatAttr(value.getType(),
                                                        other.constant))};
  }
  template <typename Op>
  Real apply(Operand other) const {
    return {*gpu, Op::create(gpu->b, value, like(other).value)};
  }

  Real operator+(Operand y) const { return apply<mlir::arith::AddFOp>(y); }
  Real operator-(Operand y) const { return apply<mlir::arith::SubFOp>(y); }
  Real operator*(Operand y) const { return apply<mlir::arith::MulFOp>(y); }
  Real operator-() const {
    return {*gpu, mlir::arith::NegFOp::create(gpu->b, value)};
  }
  /// A product that may fuse with a sum of the kernel's own.
  Real scale(Operand y) const {
    return {*gpu,
            mlir::arith::MulFOp::create(gpu->b, value, like(y),
                                        mlir::arith::FastMathFlags::contract)};
  }

  // As in C, each is false if either side is NaN.
  Value operator<(Operand y) const { return compare(Predicate::OLT, y); }
  Value operator>(Operand y) const { return compare(Predicate::OGT, y); }
  Value equals(Operand y) const { return compare(Predicate::OEQ, y); }
  /// This where `condition` holds, and else `other`.
  Real where(Value condition, Operand other) const {
    return {*gpu, gpu->b.select(condition, value, like(other).value)};
  }

  /// Calls `llvm.<name>`.
  Real call(llvm::StringRef name, ArrayRef<Operand> others = {}) const {
    Fragment arguments{value};
    for (Operand other : others)
      arguments.push_back(like(other));
    return {*gpu, gpu->b.callIntrinsic(("llvm." + name).str(), value.getType(),
                                       arguments)};
  }
  Real fma(Operand factor, Operand addend) const {
    return call("fma", {factor, addend});
  }
  Real approximate(Approximation function) const {
    return {*gpu, gpu->approximate(function, value)};
  }
  Real abs() const { return call("fabs"); }
  /// `coefficients[0] + coefficients[1] * this + ...`
  Real polynomial(ArrayRef<double> coefficients) const {
    Real sum = like(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = sum.fma(*this, coefficient);
    return sum;
  }

  Value getBits() const {
    return gpu->b.bitcast(
        value, gpu->b.getIntegerType(value.getType().getIntOrFloatBitWidth()));
  }
  // These two give a float of this one's type.
  Real fromBits(Value bits) const {
    return {*gpu, gpu->b.bitcast(bits, value.getType())};
  }
  Real fromSigned(Value integer) const {
    return {*gpu,
            mlir::arith::SIToFPOp::create(gpu->b, value.getType(), integer)};
  }

private:
  using Predicate = mlir::arith::CmpFPredicate;
  Value compare(Predicate predicate, Operand y) const {
    return mlir::arith::CmpFOp::create(gpu->b, predicate, value, like(y));
  }

  Emitter *gpu;
  Value value;
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_REAL_H
