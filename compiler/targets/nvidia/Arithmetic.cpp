// The functions and conversions for which there are instructions.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace tilec::nvidia {

Value PtxEmitter::approximate(Approximation function, Value x) {
  auto call = [&](StringRef name) {
    return b.callIntrinsic(("llvm.nvvm." + name).str(), x.getType(), x);
  };
  switch (function) {
  case Approximation::Reciprocal:
    return call("rcp.approx.ftz.f");
  case Approximation::Exp2:
    return call("ex2.approx.ftz");
  case Approximation::Log2:
    return call("lg2.approx.ftz.f");
  case Approximation::Sqrt:
    return call("sqrt.approx.ftz.f");
  case Approximation::Rsqrt:
    return call("rsqrt.approx.ftz.f");
  case Approximation::Sin:
    return call("sin.approx.ftz.f");
  case Approximation::Cos:
    return call("cos.approx.ftz.f");
  case Approximation::Tanh:
    return purePtx(b, "tanh.approx.f32 $0, $1;", x.getType(), x);
  case Approximation::FullExp2:
    return call("ex2.approx");
  case Approximation::FullSqrt:
    return call("sqrt.approx.f");
  case Approximation::FullRsqrt:
    return call("rsqrt.approx.f");
  }
  llvm_unreachable("not an approximation");
}

Value PtxEmitter::callMathLibrary(StringRef name, ValueRange operands) {
  Type type = operands.front().getType();
  return b.callExternal(("__nv_" + name + (type.isF32() ? "f" : "")).str(),
                        type, operands);
}

Value PtxEmitter::convertTowardZero(Value value, Type to, bool isUnsigned) {
  auto spell = [&](Type type) {
    char integer = isUnsigned ? 'u' : 's';
    return (type.isFloat() ? 'f' : integer) +
           std::to_string(type.getIntOrFloatBitWidth());
  };
  return purePtx(b,
                 formatv("cvt.{0}.{1}.{2} $0, $1;", to.isFloat() ? "rz" : "rzi",
                         spell(to), spell(value.getType())),
                 to, value);
}

bool PtxEmitter::useFp8Conversions() {
  if (target.capability == 89)
    requirePtx(81);
  return target.capability >= 89;
}

Fragment PtxEmitter::widenE4m3(Value bits) {
  if (!useFp8Conversions())
    return {};
  Value pair = purePtx(b, "cvt.rn.f16x2.e4m3x2 $0, $1;", b.getI32Type(), bits);
  return b.unpack(pair, b.getF16Type(), 2);
}

Value PtxEmitter::saturateToFp8(Value value, FloatType to) {
  if (!useFp8Conversions())
    return {};
  std::string text = formatv("cvt.rn.satfinite.{0}x2.f32 $0, $1, $1;",
                             isa<Float8E5M2Type>(to) ? "e5m2" : "e4m3");
  return b.resize(purePtx(b, text, b.getI16Type(), value), 8);
}

/// ptxas would pair them too, but where it does so to an accumulator it can
/// take the result for a read in flight, and serialise the WGMMAs.
Value PtxEmitter::narrowPair(Value low, Value high, Type to) {
  StringRef form;
  if (to.isFloat(16))
    form = to.isF16() ? "f16x2" : "bf16x2";
  else if (isa<Float8E4M3FNType>(to) && useFp8Conversions())
    form = "satfinite.e4m3x2";
  else
    return {};
  return purePtx(b, "cvt.rn." + form + ".f32 $0, $2, $1;",
                 b.getIntegerType(2 * to.getIntOrFloatBitWidth()), {low, high});
}

/// Pairs tie registers together, which pays only where arithmetic races MMAs.
bool PtxEmitter::computesPairs() { return hasIssuers(); }

Fragment PtxEmitter::addRoundingDown(ValueRange pair, Value addend) {
  auto join = [&](Value low, Value high) {
    return purePtx(b, "mov.b64 $0, {$1, $2};", b.getI64Type(), {low, high});
  };
  return b.unpack(purePtx(b, "add.rm.f32x2 $0, $1, $2;", b.getI64Type(),
                          {join(pair[0], pair[1]), join(addend, addend)}),
                  b.getF32Type(), 2);
}

Value PtxEmitter::inlineText(StringRef text, Type result, ValueRange inputs) {
  // 16-bit floats lie in untyped registers.
  auto getHolder = [&](Type type) {
    return type.isF16() || type.isBF16() ? b.getI16Type() : type;
  };
  Fragment held = llvm::map_to_vector(inputs, [&](Value input) {
    return b.bitcast(input, getHolder(input.getType()));
  });
  // The braces let it declare registers.
  return b.bitcast(purePtx(b, "{ " + text + "\n}", getHolder(result), held),
                   result);
}

} // namespace tilec::nvidia
