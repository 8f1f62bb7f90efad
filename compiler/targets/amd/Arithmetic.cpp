// The functions and conversions for which there are instructions.

#include "compiler/lower/Real.h"
#include "compiler/targets/amd/RocdlEmitter.h"

using namespace mlir;

namespace tilec::amd {

Value RocdlEmitter::approximate(Approximation function, Value value) {
  Real x(*this, value);
  // The instructions take subnormals as zero.
  auto callScaled = [&](StringRef name, double undoing) {
    Value isTiny = x.abs() < 0x1p-126;
    return (x * x.like(0x1p32).where(isTiny, 1)).call(name) *
           x.like(undoing).where(isTiny, 1);
  };
  switch (function) {
  case Approximation::Reciprocal:
    return x.call("amdgcn.rcp");
  case Approximation::Exp2:
    return x.call("amdgcn.exp2");
  case Approximation::Log2:
    return x.call("amdgcn.log");
  case Approximation::Sqrt:
    return x.call("amdgcn.sqrt");
  case Approximation::Rsqrt:
    return x.call("amdgcn.rsq");
  case Approximation::FullExp2:
    return x.call("exp2");
  case Approximation::FullSqrt:
    return callScaled("amdgcn.sqrt", 0x1p-16);
  case Approximation::FullRsqrt:
    return callScaled("amdgcn.rsq", 0x1p16);
  // There is no `tanh`, and no bound is published for the other two.
  case Approximation::Sin:
  case Approximation::Cos:
  case Approximation::Tanh:
    return {};
  }
  llvm_unreachable("not an approximation");
}

Value RocdlEmitter::callMathLibrary(StringRef name, ValueRange operands) {
  Type type = operands.front().getType();
  return b.callExternal(
      ("__ocml_" + name + (type.isF32() ? "_f32" : "_f64")).str(), type,
      operands);
}

/// Instructions round only as the wave's mode says.
Value RocdlEmitter::convertTowardZero(Value value, Type to, bool isUnsigned) {
  Type from = value.getType();
  if (to.isInteger())
    return b.callIntrinsic(isUnsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat",
                           to, value);
  if (from.isF64()) {
    Real nearest(*this, arith::TruncFOp::create(b, to, value));
    Value isBeyond =
        nearest.wrap(arith::ExtFOp::create(b, from, Value(nearest))).abs() >
        nearest.wrap(value).abs();
    return nearest.fromBits(b.sub(nearest.getBits(), b.resize(isBeyond, 32)));
  }
  // With only its 24 highest bits, it converts exactly.
  Value isNegative = isUnsigned ? b.boolean(false) : b.slt(value, 0),
        size = b.select(isNegative, b.sub(b.zero(from), value), value);
  Value dropped = b.smax(
      b.sub(b.constant(from, from.getIntOrFloatBitWidth() - 24),
            b.callIntrinsic("llvm.ctlz", from, {size, b.boolean(false)})),
      0);
  Real cut(*this, arith::UIToFPOp::create(
                      b, to, b.shl(b.shr(size, dropped), dropped)));
  return (-cut).where(isNegative, cut);
}

/// gfx942's instruction of this name reads FNUZ numbers.
Fragment RocdlEmitter::widenE4m3(Value bits) {
  Fragment pair;
  for (int byte = 0; target.isGfx950() && byte < 2; ++byte)
    pair.push_back(arith::TruncFOp::create(
        b, b.getF16Type(),
        b.callIntrinsic("llvm.amdgcn.cvt.f32.fp8", b.getF32Type(),
                        {b.resize(bits, 32), b.i32(byte)})));
  return pair;
}

Value RocdlEmitter::narrowPair(Value low, Value high, Type to) {
  if (!target.isGfx950() || !to.isFloat(16))
    return {};
  return b.bitcast(
      LLVM::FPTruncOp::create(b, VectorType::get(2, to), b.join({low, high})),
      b.getI32Type());
}

} // namespace tilec::amd
