// Every conversion rounds once. Those that no instruction does go through f32:
// exactly, or rounded to odd, which leaves the second rounding its due.

#include "compiler/targets/nvidia/Lowering.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::nvidia {

/// Whether the GPU converts 8-bit floats itself. If so, the caller has it do
/// so.
static bool useFp8Conversions(ThreadBuilder &b) {
  if (b.target.capability == 89)
    b.requirePtx(81);
  return b.target.capability >= 89;
}

static Value createFloat(ThreadBuilder &b, Type type, double value) {
  return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
}

static Value widenFp8(ThreadBuilder &b, Value byte, Type type) {
  Type f16 = b.getF16Type();
  Value bits = b.resize(byte, 16);
  if (isa<Float8E5M2Type>(type))
    return b.bitcast(b.shl(bits, 8), f16);
  if (useFp8Conversions(b))
    return b.bitcast(
        b.resize(b.purePtx("cvt.rn.f16x2.e4m3x2 $0, $1;", b.getI32Type(), bits),
                 16),
        f16);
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
  return b.resize(b.select(isNan, b.i32(0x7F), bits), 8);
}

static Value narrowToFp8(ThreadBuilder &b, Value value, FloatType type) {
  bool hasInfinity = isa<Float8E5M2Type>(type);
  Value byte =
      useFp8Conversions(b)
          ? b.resize(b.purePtx(
                         llvm::formatv("cvt.rn.satfinite.{0}x2.f32 $0, $1, $1;",
                                       hasInfinity ? "e5m2" : "e4m3"),
                         b.getI16Type(), value),
                     8)
          : emulateSaturatingFp8(b, value, type);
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
static Value roundToOdd(ThreadBuilder &b, Value value, bool isUnsigned) {
  Type type = value.getType(), f32 = b.getF32Type();
  char kind = isUnsigned ? 'u' : 's';
  std::string name = type.isF64()
                         ? "f64"
                         : kind + std::to_string(type.getIntOrFloatBitWidth());
  Value cut = b.purePtx("cvt.rz.f32." + name + " $0, $1;", f32, value);
  Value isInexact =
      type.isF64() ? arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, value,
                                           arith::ExtFOp::create(b, type, cut))
                   : b.ne(value, b.purePtx("cvt.rzi." + name + ".f32 $0, $1;",
                                           type, cut));
  return b.bitcast(
      b.bitOr(b.bitcast(cut, b.getI32Type()), b.resize(isInexact, 32)), f32);
}

Value Lowering::convert(Value value, Type from, Type to, bool isUnsigned) {
  if (from == to)
    return value;
  Type f32 = getF32Type();
  if (from.isFloat(8))
    return convert(widenFp8(*this, value, from), getF16Type(), to, isUnsigned);
  // LLVM would move the upper half of a word down, and then up again.
  if (auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
      half && from.isBF16() && isOneInteger(half.getPosition()))
    return convert(
        bitcast(bitAnd(bitcast(half.getVector(), getI32Type()), 0xFFFF0000),
                f32),
        f32, to, isUnsigned);
  if (from.isFloat(16))
    return convert(arith::ExtFOp::create(*this, f32, value), f32, to,
                   isUnsigned);
  if (to.isInteger())
    return callIntrinsic(isUnsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat", to,
                         value);

  bool isNarrow = to.getIntOrFloatBitWidth() < 32;
  if (isNarrow && !from.isF32()) {
    bool fits = from.getIntOrFloatBitWidth() < 32;
    return convert(fits ? convert(value, from, f32, isUnsigned)
                        : roundToOdd(*this, value, isUnsigned),
                   f32, to, isUnsigned);
  }
  if (from.isInteger())
    return isUnsigned ? arith::UIToFPOp::create(*this, to, value).getResult()
                      : arith::SIToFPOp::create(*this, to, value);
  if (to.isFloat(8))
    return narrowToFp8(*this, value, cast<FloatType>(to));
  return to.isF64() ? arith::ExtFOp::create(*this, to, value).getResult()
                    : arith::TruncFOp::create(*this, to, value);
}

/// The instruction that narrows two `f32`s into one word, if there is one.
static StringRef getPairConversion(ThreadBuilder &b, Type from, Type to) {
  if (from.isF32() && to.isFloat(16))
    return to.isF16() ? "cvt.rn.f16x2.f32" : "cvt.rn.bf16x2.f32";
  if (from.isF32() && isa<Float8E4M3FNType>(to) && useFp8Conversions(b))
    return "cvt.rn.satfinite.e4m3x2.f32";
  return "";
}

void Lowering::lower(tile::ConvertOp op) {
  Type to = getElementTypeOrSelf(op.getType());
  StringRef instruction =
      getPairConversion(*this, getElementTypeOrSelf(op.getSource()), to);
  Fragment source = get(op.getSource()), result;
  if (instruction.empty() || source.size() % 2 != 0)
    return lowerElementwise(*op);
  // ptxas would pair them too, but where it does so to an accumulator it can
  // take the result for a read in flight, and serialise the WGMMAs.
  for (size_t i = 0; i < source.size(); i += 2)
    result.append(unpack(purePtx(instruction + " $0, $2, $1;",
                                 getIntegerType(2 * to.getIntOrFloatBitWidth()),
                                 {source[i], source[i + 1]}),
                         getRegisterType(to), 2));
  set(op, result);
}

} // namespace tilec::nvidia
