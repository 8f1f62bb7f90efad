#include "simulator/instructions/Approximation.h"
#include "simulator/instructions/Lanewise.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace tilec::sim {
namespace {

using U = uint64_t;
using Exact = double (*)(double, double, double);

struct Modifiers {
  explicit Modifiers(Decoder &decoder)
      : type(decoder.takeType()),
        narrow(decoder.isFloat() ? decoder.takeType().format : type.format),
        rounding(decoder.takeRounding().value_or(Rounding::Nearest)),
        flushes(decoder.take("ftz")), saturates(decoder.take("sat")),
        isRelu(decoder.take("relu")) {
    decoder.require(rounding != Rounding::NearestAway && type.bits >= 16);
  }

  bool isPlain(FloatFormat format) const {
    return type.format == format && narrow == format && type.count == 1 &&
           rounding == Rounding::Nearest && !flushes && !saturates && !isRelu;
  }

  Type type;
  /// Of all inputs but the last, as in `fma.rn.f32.f16`.
  FloatFormat narrow;
  Rounding rounding;
  bool flushes, saturates, isRelu;
};

/// Runs `f` under `mode`. The volatile accesses keep it between the two calls.
double compute(Exact f, const std::array<double, 3> &in, int mode) {
  volatile Exact opaque = f;
  std::fesetround(mode);
  volatile double result = opaque(in[0], in[1], in[2]);
  std::fesetround(FE_TONEAREST);
  return result;
}

/// `f` rounded once. Rounding a double again is harmless in one direction, and
/// to nearest too for all but `fma`, which `roundToOdd` looks after.
U evaluate(Exact f, const Modifiers &modifiers, U a, U b, U c, unsigned arity) {
  const FloatFormat &format = modifiers.type.format;
  std::array<U, 3> raw{a, b, c};
  std::array<double, 3> in{};
  for (unsigned i = 0; i < arity; ++i)
    in[i] = (i + 1 < arity ? modifiers.narrow : format)
                .decode(modifiers.flushes ? format.flush(raw[i]) : raw[i]);
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                              FE_UPWARD};
  double value =
      modifiers.rounding == Rounding::Nearest
          ? f(in[0], in[1], in[2])
          : compute(f, in, kModes[static_cast<size_t>(modifiers.rounding)]);
  if (modifiers.saturates)
    value = value > 0 ? std::min(value, 1.0) : 0;
  if (modifiers.isRelu && std::signbit(value) && !std::isnan(value))
    value = 0;
  U bits = format.encode(value, modifiers.rounding);
  return modifiers.flushes ? format.flush(bits) : bits;
}

Action decodeExact(Decoder &decoder, const Modifiers &modifiers, unsigned arity,
                   Exact f) {
  Type type = modifiers.type;
  return decodeEachLane(decoder, arity, type, [=](U a, U b, U c, U) {
    U result = evaluate(f, modifiers, a, b, c, arity);
    if (type.count == 2)
      result |= evaluate(f, modifiers, a >> type.bits, b >> type.bits,
                         c >> type.bits, arity)
                << type.bits;
    return result;
  });
}

template <typename F>
double applyExactly(double a, double b, double c) {
  return invoke(F{}, a, b, c);
}

/// For what the host computes in `f32` just as the GPU does.
template <typename F>
Action decodeArithmetic(Decoder &decoder, F f) {
  Modifiers modifiers(decoder);
  if (modifiers.isPlain(kF32))
    return decodeLoop<float>(decoder, f, modifiers.type);
  if (modifiers.isPlain(kF64))
    return decodeLoop<double>(decoder, f, modifiers.type);
  return decodeExact(decoder, modifiers, getArity<double, F>(),
                     applyExactly<F>);
}

TILEC_SIM_VECTORIZED
void multiplyAndAdd(Lanes &__restrict result, const Lanes &a, const Lanes &b,
                    const Lanes &c) {
  for (unsigned i = 0; i < kWarpSize; ++i)
    result[i] = toBits(std::fma(fromBits<float>(a[i]), fromBits<float>(b[i]),
                                fromBits<float>(c[i])));
}

/// `a * b + c` for narrow inputs, whose product is exact. An inexact sum gets
/// an odd last bit, so that it cannot pass for a tie when it is rounded again.
double roundToOdd(double a, double b, double c) {
  double product = a * b, sum = product + c, share = sum - product;
  double error = (product - (sum - share)) + (c - share);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<U>(sum) & 1))
    return sum;
  return std::nextafter(sum, error * INFINITY);
}

Action decodeFma(Decoder &decoder) {
  Modifiers modifiers(decoder);
  if (modifiers.isPlain(kF32))
    return decodeLoop(decoder, multiplyAndAdd, 3, modifiers.type);
  if (modifiers.rounding == Rounding::Nearest && modifiers.type.bits < 64)
    return decodeExact(decoder, modifiers, 3, roundToOdd);
  return decodeExact(decoder, modifiers, 3, [](double a, double b, double c) {
    return std::fma(a, b, c);
  });
}

template <bool isMax, bool keepsNaN>
struct Extremum {
  template <typename T>
  T operator()(T a, T b) const {
    if (std::isnan(a) || std::isnan(b))
      return std::isnan(a) == keepsNaN ? a : b;
    if (a == b)
      return std::signbit(a) == isMax ? b : a;
    return (a > b) == isMax ? a : b;
  }
};

template <bool isMax, bool keepsNaN>
Action decodeExtremum(Decoder &decoder) {
  using Of = Extremum<isMax, keepsNaN>;
  if (decoder.getOperandCount() == 3)
    return decodeArithmetic(decoder, Of());
  return decodeArithmetic(
      decoder, [](auto a, auto b, auto c) { return Of()(Of()(a, b), c); });
}

template <bool isMax>
Action decodeExtremum(Decoder &decoder) {
  return decoder.take("NaN") ? decodeExtremum<isMax, true>(decoder)
                             : decodeExtremum<isMax, false>(decoder);
}

Action decodeCopySign(Decoder &decoder) {
  Type type = decoder.takeType();
  U sign = U{1} << (type.bits - 1);
  return decodeEachLane(decoder, 2, type, [=](U a, U b, U, U) {
    return (a & sign) | (b & ~sign);
  });
}

Action decodeTest(Decoder &decoder) {
  size_t test = decoder.takeOne(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = decoder.takeType();
  Slot result = decoder.getResult(0), source = decoder.getSource(1, type);
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask passed = 0;
    for (unsigned i : EachLane(lanes)) {
      double value = type.format.decode(warp[source][i]);
      bool isSubnormal =
          value != 0 &&
          type.format.decode(type.format.flush(warp[source][i])) == 0;
      std::array answers{std::isfinite(value),
                         std::isinf(value),
                         !std::isnan(value),
                         std::isnan(value),
                         std::isfinite(value) && !isSubnormal,
                         isSubnormal};
      passed |= answers[test] ? getLaneBit(i) : 0;
    }
    warp.writePredicate(result, passed, lanes);
  };
}

template <typename F>
Decode asArithmetic(F) {
  return [](Decoder &decoder) { return decodeArithmetic(decoder, F{}); };
}

template <typename F>
Decode asArithmeticOrApproximation(F) {
  return [](Decoder &decoder) {
    return isApproximation(decoder.statement) ? decodeApproximation(decoder)
                                              : decodeArithmetic(decoder, F{});
  };
}

} // namespace

void addFloatInstructions(InstructionTable &table) {
  table["add"] = asArithmetic([](auto a, auto b) { return a + b; });
  table["sub"] = asArithmetic([](auto a, auto b) { return a - b; });
  table["mul"] = asArithmetic([](auto a, auto b) { return a * b; });
  table["neg"] = asArithmetic([](auto a) { return -a; });
  table["abs"] = asArithmetic([](auto a) { return std::fabs(a); });
  table["fma"] = table["mad"] = decodeFma;
  table["min"] = decodeExtremum<false>;
  table["max"] = decodeExtremum<true>;
  table["copysign"] = decodeCopySign;
  table["testp"] = decodeTest;
  table["div"] =
      asArithmeticOrApproximation([](auto a, auto b) { return a / b; });
  table["rcp"] = asArithmeticOrApproximation([](auto a) { return 1 / a; });
  table["sqrt"] =
      asArithmeticOrApproximation([](auto a) { return std::sqrt(a); });
  for (const char *name : {"rsqrt", "ex2", "lg2", "sin", "cos", "tanh"})
    table[name] = decodeApproximation;
}

} // namespace tilec::sim
