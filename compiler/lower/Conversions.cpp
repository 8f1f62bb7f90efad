// Every conversion rounds once. Those that no instruction does go through f32:
// exactly, or rounded to odd, which leaves the second rounding its due.

#include "compiler/lower/Conversions.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec::lower {

static Value createFloat(ThreadBuilder &b, Type type, double value) {
  return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
}

static bool isFnuz(Type type) {
  return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type);
}

/// From an `i16` to `f16`.
static Value widenFnuz(ThreadBuilder &b, Value bits, Type type) {
  Type f16 = b.getF16Type();
  Value magnitude = b.bitAnd(bits, 0x7F), sign = b.shl(b.bitAnd(bits, 0x80), 8);
  Value low = b.shl(magnitude, 7), wide;
  if (isa<Float8E4M3FNUZType>(type)) {
    // In the same places of an f16, the fields stand for 1/128 of the value.
    wide = arith::MulFOp::create(b, b.bitcast(b.bitOr(low, sign), f16),
                                 createFloat(b, f16, 128));
  } else {
    // The exponent drops by one, and the lowest two become an f16's subnormals.
    // Halving would not do, since the highest is that of an f16's infinity.
    Value high = b.add(b.shl(magnitude, 8), -0x400);
    wide = b.bitcast(b.bitOr(b.smax(low, high), sign), f16);
  }
  return b.select(b.eq(bits, 0x80), createFloat(b, f16, std::nan("")), wide);
}

static Value widenFp8(Emitter &gpu, Value byte, Type type) {
  ThreadBuilder &b = gpu.b;
  Type f16 = b.getF16Type();
  Value bits = b.resize(byte, 16);
  if (isFnuz(type))
    return widenFnuz(b, bits, type);
  if (isa<Float8E5M2Type>(type))
    return b.bitcast(b.shl(bits, 8), f16);
  if (Fragment wide = gpu.widenE4m3(bits); !wide.empty())
    return wide.front();
  // In the same places of an f16, the fields stand for 1/256 of the value.
  Value magnitude = b.bitAnd(bits, 0x7F), sign = b.shl(b.bitAnd(bits, 0x80), 8);
  Value scaled = b.bitcast(b.bitOr(b.shl(magnitude, 7), sign), f16);
  return b.select(
      b.eq(magnitude, 0x7F), createFloat(b, f16, std::nan("")),
      arith::MulFOp::create(b, scaled, createFloat(b, f16, 256)).getResult());
}

/// The byte nearest to an `f32`, short of infinity.
static Value emulateSaturatingFp8(ThreadBuilder &b, Value value,
                                  FloatType type) {
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int64_t dropped = 24 - APFloat::semanticsPrecision(format);
  int64_t lowest = APFloat::semanticsMinExponent(format);
  Type f32 = b.getF32Type(), i32 = b.getI32Type();
  Value size = arith::MinimumFOp::create(
      b, LLVM::FAbsOp::create(b, value),
      createFloat(b, f32, APFloat::getLargest(format).convertToDouble()));
  // Adding a large enough power of two rounds away the bits that do not fit.
  Value exponent =
      b.smax(b.bitAnd(b.bitcast(size, i32), 0x7F800000), (127 + lowest) << 23);
  Value large = b.bitcast(b.add(exponent, dropped << 23), f32);
  Value rounded =
      arith::SubFOp::create(b, arith::AddFOp::create(b, size, large), large);
  // With the two formats' subnormals lined up, so are their fields.
  Value scaled = arith::MulFOp::create(
      b, rounded, createFloat(b, f32, std::ldexp(1, -126 - lowest)));
  Value bits = b.bitOr(b.shr(b.bitcast(scaled, i32), dropped),
                       b.bitAnd(b.shr(b.bitcast(value, i32), 24), 0x80));
  Value isNan =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
  if (isFnuz(type))
    bits = b.select(b.eq(bits, 0x80), b.i32(0), bits);
  return b.resize(b.select(isNan, b.i32(isFnuz(type) ? 0x80 : 0x7F), bits), 8);
}

static Value narrowToFp8(Emitter &gpu, Value value, FloatType type) {
  ThreadBuilder &b = gpu.b;
  bool hasInfinity = isa<Float8E5M2Type>(type);
  Value byte = isFnuz(type) ? Value() : gpu.saturateToFp8(value, type);
  if (!byte)
    byte = emulateSaturatingFp8(b, value, type);
  if (!hasInfinity)
    return byte;
  // Infinity is the next pattern after the largest number.
  Value isInfinite = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OEQ, LLVM::FAbsOp::create(b, value),
      createFloat(b, b.getF32Type(), HUGE_VAL));
  return b.add(byte, b.resize(isInfinite, 8));
}

/// `value`, an `f64` or an integer of 32 or 64 bits, as an `f32` whose last bit
/// is set if anything was cut off.
static Value roundToOdd(Emitter &gpu, Value value, bool isUnsigned) {
  ThreadBuilder &b = gpu.b;
  Type type = value.getType(), f32 = b.getF32Type();
  Value cut = gpu.convertTowardZero(value, f32, isUnsigned);
  Value isInexact =
      type.isF64() ? arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, value,
                                           arith::ExtFOp::create(b, type, cut))
                   : b.ne(value, gpu.convertTowardZero(cut, type, isUnsigned));
  return b.bitcast(
      b.bitOr(b.bitcast(cut, b.getI32Type()), b.resize(isInexact, 32)), f32);
}

/// An integer of up to 16 bits as an `f32`. The last bits of 2^23 count in
/// ones, and a GPU adds several times as fast as it converts.
static Value widenSmallInteger(ThreadBuilder &b, Value value, bool isUnsigned) {
  int64_t bias =
      isUnsigned ? 0
                 : int64_t{1} << (value.getType().getIntOrFloatBitWidth() - 1);
  Value biased = b.bitcast(b.bitXor(b.resize(value, 32), 0x4B000000 + bias),
                           b.getF32Type());
  return arith::SubFOp::create(
      b, biased,
      createFloat(b, b.getF32Type(), 0x1p23 + static_cast<double>(bias)));
}

Value convert(Emitter &gpu, Value value, Type from, Type to, bool isUnsigned) {
  ThreadBuilder &b = gpu.b;
  if (from == to)
    return value;
  Type f32 = b.getF32Type();
  if (from.isFloat(8))
    return convert(gpu, widenFp8(gpu, value, from), b.getF16Type(), to,
                   isUnsigned);
  // LLVM would move the upper half of a word down, and then up again.
  if (auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
      half && from.isBF16() && isOneInteger(half.getPosition()))
    return convert(
        gpu,
        b.bitcast(
            b.bitAnd(b.bitcast(half.getVector(), b.getI32Type()), 0xFFFF0000),
            f32),
        f32, to, isUnsigned);
  if (from.isFloat(16))
    return convert(gpu, arith::ExtFOp::create(b, f32, value), f32, to,
                   isUnsigned);
  if (to.isInteger())
    return b.callIntrinsic(isUnsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat",
                           to, value);

  bool isNarrow = to.getIntOrFloatBitWidth() < 32;
  if (isNarrow && !from.isF32()) {
    bool fits = from.getIntOrFloatBitWidth() < 32;
    return convert(gpu,
                   fits ? convert(gpu, value, from, f32, isUnsigned)
                        : roundToOdd(gpu, value, isUnsigned),
                   f32, to, isUnsigned);
  }
  if (from.isInteger() && from.getIntOrFloatBitWidth() < 32 && to.isF32())
    return widenSmallInteger(b, value, isUnsigned);
  if (from.isInteger())
    return isUnsigned ? arith::UIToFPOp::create(b, to, value).getResult()
                      : arith::SIToFPOp::create(b, to, value);
  if (to.isFloat(8))
    return narrowToFp8(gpu, value, cast<FloatType>(to));
  return to.isF64() ? arith::ExtFOp::create(b, to, value).getResult()
                    : arith::TruncFOp::create(b, to, value);
}

static Fragment widenPair(Emitter &gpu, ValueRange bytes, Type to) {
  ThreadBuilder &b = gpu.b;
  Fragment pair = gpu.widenE4m3(b.pack(bytes).front());
  for (Value &half : pair)
    half = convert(gpu, half, b.getF16Type(), to.isBF16() ? b.getF32Type() : to,
                   /*isUnsigned=*/false);
  if (pair.empty() || !to.isBF16())
    return pair;
  // Nothing needs rounding, and conversions are scarcer than moves of bytes.
  Value low = b.bitcast(pair[0], b.getI32Type()),
        high = b.bitcast(pair[1], b.getI32Type());
  return b.unpack(b.bitOr(b.shr(low, 16), b.bitAnd(high, 0xFFFF0000)), to, 2);
}

static Fragment convertPair(Emitter &gpu, ValueRange pair, Type from, Type to) {
  if (isa<Float8E4M3FNType>(from) && to.isFloat() && !to.isFloat(8))
    return widenPair(gpu, pair, to);
  Value word = pair[0].getType().isF32() && !isFnuz(to)
                   ? gpu.narrowPair(pair[0], pair[1], to)
                   : nullptr;
  return word ? gpu.b.unpack(word, getRegisterType(to), 2) : Fragment();
}

Fragment convertInPairs(Emitter &gpu, ValueRange source, Type from, Type to) {
  if (source.size() % 2 != 0)
    return {};
  Fragment result;
  for (size_t i = 0; i < source.size(); i += 2) {
    Fragment pair = convertPair(gpu, source.slice(i, 2), from, to);
    if (pair.empty())
      return {};
    result.append(pair);
  }
  return result;
}

} // namespace tilec::lower
