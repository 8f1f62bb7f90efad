// Division and the functions of `f32`. The GPU's special-function unit gives
// the fast forms. The default forms keep it to the ranges in which it is good,
// and use polynomials elsewhere. Those are minimax fits of the relative error,
// over the interval that each names.

#include "compiler/lower/Functions.h"

#include "compiler/lower/Real.h"
#include "dialects/tile/Accuracy.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

namespace tilec::lower {

using enum Approximation;

constexpr double kLeastNormal = 0x1p-126;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kFractionBits = 23, kSignBit = int64_t{1} << 31;

static Real fastReciprocal(Real x) { return x.approximate(Reciprocal); }
static Real fastExp2(Real x) { return x.approximate(Exp2); }
static Real fastLog2(Real x) { return x.approximate(Log2); }

/// The divisor is scaled so that it and its reciprocal are normal. Elements
/// that share one pay two multiplies each.
static Real divide(Real x, Real y) {
  Real size = y.abs();
  Real scale = y.like(0.25).where(size > 1 / kLeastNormal,
                                  y.like(0x1p24).where(size < kLeastNormal, 1));
  return (x * fastReciprocal(y * scale)).scale(scale);
}

/// Squaring reaches the subnormals in one instruction, where a test takes
/// three.
static Real exponentiate(Real x) {
  Real root = fastExp2(x * (log2e / 2));
  return root.scale(root);
}

namespace {
/// A positive number as `fraction * 2^exponent`, with the fraction near 1.
struct Split {
  Real fraction, exponent;
};
} // namespace

/// `x` is normal, and the fraction will lie from `least` to twice that.
static Split split(ThreadBuilder &b, Real x, double least) {
  int64_t shift = cast<FloatType>(Value(x).getType()).getFPMantissaWidth() - 1;
  Value bits = x.getBits();
  Value exponent =
      b.apply<arith::ShRSIOp>(b.sub(bits, x.like(least).getBits()), shift);
  return {x.fromBits(b.sub(bits, b.shl(exponent, shift))),
          x.fromSigned(b.resize(exponent, 32))};
}

/// `log(x)`, or in base 2, which is exact at the powers of two.
static Real takeLogarithm(ThreadBuilder &b, Real x, bool isBase2) {
  Value isSubnormal = x < kLeastNormal;
  Real normal = (x * 0x1p23).where(isSubnormal, x);
  auto [fraction, exponent] = split(b, normal, 2.0 / 3);
  exponent = (exponent - 23).where(isSubnormal, exponent);
  // log(1 + f), for |f| up to 1/3.
  Real f = fraction - 1;
  Real small =
      (f * f.polynomial({-0.49999937, 0.333332, -0.2500775, 0.20011073,
                         -0.16417028, 0.13997133, -0.15383615, 0.140206}))
          .fma(f, f);
  Real result = isBase2 ? small.fma(log2e, exponent) : exponent.fma(ln2, small);
  // The instruction is right about 0, infinity, negative numbers and NaN.
  return result.where(b.bitAnd(x > 0, x < kInfinity), fastLog2(normal));
}

/// Adds back what rounding `1 + x` lost.
static Real takeLog1p(ThreadBuilder &b, Real x) {
  Real sum = x + 1, lost = x - (sum - 1);
  Real plain = takeLogarithm(b, sum, /*isBase2=*/false);
  Real mended = lost.fma(fastReciprocal(sum), plain);
  return x.where(sum.equals(1), mended.where(plain.abs() < 16, plain));
}

/// An angle below 2^20 as a rest, near [-pi/4, pi/4], and a count of right
/// angles, in the low bits of an `i32`. Takes pi/2 away in three parts.
static Fragment reduceSmallAngle(Real angle) {
  constexpr double kRounder = 0x1.8p23;
  Real shifted = angle.fma(2 / pi, kRounder), count = shifted - kRounder;
  for (double part : {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50})
    angle = count.fma(-part, angle);
  return {angle, shifted.getBits()};
}

/// The same for any larger angle, after Payne and Hanek. Only 128 bits of 1/pi
/// bear on the fraction of a circle, and the exponent says which.
static Fragment reduceLargeAngle(ThreadBuilder &b, Real angle) {
  constexpr std::array<uint64_t, 5> kInversePi{
      0, 0x517cc1b727220a94, 0xfe13abe8fa9a6ee0, 0x6db14acc9e21c820,
      0xff28b1d5ef5de2b0};
  Value bits = b.resize(angle.getBits(), 64);
  Value significand = b.bitOr(b.bitAnd(bits, (1 << kFractionBits) - 1),
                              int64_t{1} << kFractionBits);
  // The angle is twice `significand * 2^(exponent - 151)`.
  Value skipped = b.add(b.shr(bits, kFractionBits), 64 - 151);
  auto getWord = [&](size_t first) {
    auto at = [&](size_t i) {
      return b.i64(static_cast<int64_t>(kInversePi[first + i]));
    };
    return b.select(b.ult(skipped, 64), at(0),
                    b.select(b.ult(skipped, 128), at(1), at(2)));
  };
  auto getWindow = [&](size_t first) {
    return b.callIntrinsic("llvm.fshl", b.getI64Type(),
                           {getWord(first), getWord(first + 1), skipped});
  };
  Value phase = b.add(
      b.mul(significand, getWindow(0)),
      arith::MulUIExtendedOp::create(b, significand, getWindow(1)).getHigh());
  Real rest = angle.fromSigned(b.shl(phase, 2)) * (pi / 2 * 0x1p-64);
  // Infinity gives NaN.
  return {angle.fma(0, rest),
          b.resize(b.shr(b.add(phase, int64_t{1} << 61), 62), 32)};
}

static Real takeSine(ThreadBuilder &b, Real x, bool isCosine) {
  Real angle = x.abs();
  Fragment reduced = b.ifThenElse(
      angle > 0x1p20, [&] { return reduceLargeAngle(b, angle); },
      [&] { return reduceSmallAngle(angle); });
  Value quadrant = b.add(reduced[1], int64_t{isCosine});
  // For |r| up to 0.83.
  Real r = x.wrap(reduced[0]), square = r * r;
  Real sine = square.polynomial({-0.1666665, 0.008331838, -0.00019473334})
                  .fma(square * r, r);
  Real cosine =
      square.polynomial({1, -0.5, 0.041666638, -0.0013886951, 0.000024392228});
  Value sign = b.shl(quadrant, 30);
  if (!isCosine)
    sign = b.bitXor(sign, x.getBits());
  Real size = sine.where(b.eq(b.bitAnd(quadrant, 1), 0), cosine);
  return x.fromBits(b.bitXor(size.getBits(), b.bitAnd(sign, kSignBit)));
}

static Real takeTanh(Real x) {
  Real size = x.abs(), square = x * x;
  // For |x| up to 0.625.
  Real small = square
                   .polynomial({-0.3333328, 0.13331406, -0.053736515,
                                0.020628167, -0.005692296})
                   .fma(square * size, size);
  Real large = fastReciprocal(fastExp2(size * (2 * log2e)) + 1).fma(-2, 1);
  return small.where(size < 0.625, large).call("copysign", {x});
}

static Real takeErf(Real x) {
  Real size = x.abs();
  // erf(x) / x - 1 up to 1, and log2(erfc(x)) / x from there to 4.
  Real small = (x * x)
                   .polynomial({0.12837912, -0.37612325, 0.11280175,
                                -0.026711227, 0.004917484, -0.00056312163})
                   .fma(size, size);
  Real bounded = size.call("minimum", {4});
  Real rate = bounded.polynomial({-1.6280526, -0.9173108, -0.15165076,
                                  0.032891396, -0.0045978534, 0.0003039027});
  return small.where(size < 1, x.like(1) - fastExp2(rate * bounded))
      .call("copysign", {x});
}

/// `|x|^y`, in `f64`, where the error of the logarithm stays small however
/// much `y` magnifies it.
static Real raiseSize(ThreadBuilder &b, Real size, Real y) {
  auto widen = [&](Real v) {
    return v.wrap(arith::ExtFOp::create(b, b.getF64Type(), Value(v)));
  };
  auto narrow = [&](Real v) {
    return v.wrap(arith::TruncFOp::create(b, b.getF32Type(), Value(v)));
  };
  // log(m) is 2 atanh(s).
  auto [m, exponent] = split(b, widen(size), std::numbers::sqrt2 / 2);
  Real guess = widen(fastReciprocal(narrow(m + 1)));
  Real s = (m - 1) * (-guess).fma(m + 1, 1).fma(guess, guess);
  Real series = (s * s).polynomial(
      {1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13});
  Real logarithm =
      (s * series)
          .fma(2 * log2e, exponent)
          .where(b.bitAnd(size > 0, size < kInfinity), widen(fastLog2(size)));

  constexpr double kRounder = 0x1.8p52, kOutOfRange = 200;
  Real t = widen(y) * logarithm, shifted = t + kRounder;
  Real power = ((t - (shifted - kRounder)) * ln2)
                   .polynomial({1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120,
                                1.0 / 720, 1.0 / 5040, 1.0 / 40320});
  power = t.fromBits(b.add(power.getBits(), b.shl(shifted.getBits(), 52)));
  return narrow(power).where(narrow(t).abs() < kOutOfRange,
                             fastExp2(narrow(t)));
}

/// C's `pow`.
static Real raise(ThreadBuilder &b, Real x, Real y) {
  auto isWhole = [](Real v) { return v.equals(v.call("floor")); };
  Real size = x.abs(), result = raiseSize(b, size, y);
  result = result.like(1).where(b.bitOr(y.equals(0), size.equals(1)), result);
  Real ifOdd = result.call("copysign", {x});
  Value isFinitelyNegative = b.bitAnd(x < 0, size < kInfinity);
  Real ifFraction = result.like(kNaN).where(isFinitelyNegative, result);
  return result.where(isWhole(y * 0.5), ifOdd).where(isWhole(y), ifFraction);
}

/// C's `fmod`, by long division of the significands, 8 bits at a time.
static Real takeRemainder(ThreadBuilder &b, Real x, Real y) {
  auto unpack = [&](Real v) {
    Value bits = v.abs().getBits();
    Value exponent = b.smax(b.shr(bits, kFractionBits), 1);
    return std::pair(b.sub(bits, b.shl(b.sub(exponent, 1), kFractionBits)),
                     exponent);
  };
  auto [dividend, high] = unpack(x);
  auto [significand, low] = unpack(y);
  Value divisor = b.smax(significand, 1), places = b.sub(high, low);
  Value first = b.urem(dividend, divisor);
  auto loop = scf::ForOp::create(b, b.i32(0), places, b.i32(8), first);
  b.setInsertionPointToStart(loop.getBody());
  Value step = b.smin(b.sub(places, loop.getInductionVar()), 8);
  scf::YieldOp::create(b,
                       b.urem(b.shl(loop.getRegionIterArg(0), step), divisor));
  b.setInsertionPointAfter(loop);

  Real rest = x.fromSigned(loop.getResult(0)) * 0x1p-23 *
              x.fromBits(b.shl(low, kFractionBits));
  Value isDefined = b.bitAnd(x.abs() < kInfinity, y.abs() > 0);
  return x.where(x.abs() < y.abs(), rest.call("copysign", {x}))
      .where(isDefined, kNaN);
}

/// Null if `op` has no form that is faster than its default one.
static Value emitFast(Operation &op, Real x, Real y) {
  return TypeSwitch<Operation *, Value>(&op)
      .Case([&](arith::DivFOp) { return x.scale(fastReciprocal(y)); })
      .Case([&](math::Exp2Op) { return fastExp2(x); })
      .Case([&](math::ExpOp) { return fastExp2(x.scale(log2e)); })
      .Case([&](math::Log2Op) { return fastLog2(x); })
      .Case([&](math::LogOp) { return fastLog2(x).scale(ln2); })
      .Case([&](math::SqrtOp) { return x.approximate(Sqrt); })
      .Case([&](math::RsqrtOp) { return x.approximate(Rsqrt); })
      .Case([&](math::SinOp) { return x.approximate(Sin); })
      .Case([&](math::CosOp) { return x.approximate(Cos); })
      .Case([&](math::TanhOp) { return x.approximate(Tanh); })
      .Default(Value());
}

/// Null if `op` has only its precise form.
static Value emitDefault(ThreadBuilder &b, Operation &op, Real x, Real y) {
  return TypeSwitch<Operation *, Value>(&op)
      .Case([&](arith::DivFOp) { return divide(x, y); })
      .Case([&](math::Exp2Op) { return x.approximate(FullExp2); })
      .Case([&](math::ExpOp) { return exponentiate(x); })
      .Case<math::LogOp, math::Log2Op>(
          [&](auto) { return takeLogarithm(b, x, isa<math::Log2Op>(op)); })
      .Case([&](math::Log1pOp) { return takeLog1p(b, x); })
      .Case([&](math::SqrtOp) { return x.approximate(FullSqrt); })
      .Case([&](math::RsqrtOp) { return x.approximate(FullRsqrt); })
      .Case<math::SinOp, math::CosOp>(
          [&](auto) { return takeSine(b, x, isa<math::CosOp>(op)); })
      .Case([&](math::TanhOp) { return takeTanh(x); })
      .Case([&](math::ErfOp) { return takeErf(x); })
      .Default(Value());
}

static Value emitPrecise(Emitter &gpu, Operation &op, ValueRange operands) {
  ThreadBuilder &b = gpu.b;
  Type type = operands.front().getType();
  StringRef name = op.getName().stripDialect();
  if (isa<arith::DivFOp>(op))
    return arith::DivFOp::create(b, operands[0], operands[1]);
  if (isa<math::AbsIOp>(op))
    return LLVM::AbsOp::create(b, type, operands.front(),
                               /*is_int_min_poison=*/false);
  if (isa<math::AbsFOp>(op))
    return LLVM::FAbsOp::create(b, operands.front());
  if (isa<math::CeilOp, math::FloorOp, math::FmaOp, math::RoundEvenOp,
          math::SqrtOp>(op))
    return b.callIntrinsic(("llvm." + name).str(), type, operands);
  name = isa<math::PowFOp>(op) ? "pow" : name;
  // LLVM's own remainder divides, and so is not exact.
  name = isa<arith::RemFOp>(op) ? "fmod" : name;
  return gpu.callMathLibrary(name, operands);
}

Value emitFunction(Emitter &gpu, Operation &op, ValueRange operands) {
  ThreadBuilder &b = gpu.b;
  if (!operands.front().getType().isF32())
    return emitPrecise(gpu, op, operands);
  Real x(gpu, operands.front()), y(gpu, operands.back());
  if (isa<math::PowFOp>(op))
    return raise(b, x, y);
  if (isa<arith::RemFOp>(op))
    return takeRemainder(b, x, y);
  tile::Accuracy accuracy = tile::getAccuracy(&op);
  Value result;
  if (accuracy == tile::Accuracy::Fast)
    result = emitFast(op, x, y);
  if (!result && accuracy != tile::Accuracy::Precise)
    result = emitDefault(b, op, x, y);
  return result ? result : emitPrecise(gpu, op, operands);
}

} // namespace tilec::lower
