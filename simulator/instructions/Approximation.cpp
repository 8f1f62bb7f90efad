#include "simulator/instructions/Approximation.h"

#include "simulator/instructions/Lanewise.h"
#include "simulator/instructions/SpecialFunctions.h"

#include <limits>

namespace tilec::sim {
namespace {

using U = uint64_t;
using Function = double (*)(double);

template <typename T>
bool isTiny(T x) {
  return std::fabs(x) < std::numeric_limits<T>::min();
}

template <typename T>
T flush(T x) {
  return isTiny(x) ? std::copysign(T{0}, x) : x;
}

double truncate(double x, int fractionBits = kF32.fractionBits) {
  int dropped = kF64.fractionBits - fractionBits;
  return fromBits<double>(toBits(x) >> dropped << dropped);
}

template <Function f>
double truncated(double x) {
  return truncate(f(x));
}

template <Function f>
double ofRadians(double x) {
  constexpr float kTurnsPerRadian = 0x1.45f306p-3F;
  return truncate(f(truncate(x * kTurnsPerRadian)));
}

/// The `.ftz` form of a function of `f32`.
struct Flushing {
  float operator()(float x) const {
    return flush(static_cast<float>(f(flush(x))));
  }

  Function f;
};

// The forms that keep subnormals scale their way around the one that does not.

float ex2(Flushing f, float x) { return x < -126 ? f(x / 2) * f(x / 2) : f(x); }

float lg2(Flushing f, float x) {
  return isTiny(x) ? f(x * 0x1p24F) - 24 : f(x);
}

float rsqrt(Flushing f, float x) {
  return isTiny(x) ? f(x * 0x1p24F) * 0x1p12F : f(x);
}

float sqrt(Flushing f, float x) {
  return isTiny(x) ? f(x * 0x1p24F) * 0x1p-12F : f(x);
}

/// Rounds to 24 bits, as if there were no subnormals, and then flushes.
float multiplyAndFlush(float a, float b) {
  double product = double{flush(a)} * b;
  bool underflows = std::fabs(static_cast<float>(2 * product)) < 0x1p-125F;
  return static_cast<float>(underflows ? 0 * product : product);
}

/// Only the full form keeps the reciprocal of a huge `b` from flushing.
float divide(Flushing rcp, float a, float b, bool isFull, bool flushes) {
  float scale = 1;
  if (isFull && std::fabs(b) > 0x1p126F)
    scale = 0.25F;
  if (!flushes && isTiny(b))
    scale = 0x1p24F;
  float reciprocal = rcp(b * scale);
  return flushes ? multiplyAndFlush(a * scale, reciprocal)
                 : a * scale * reciprocal;
}

float rcp(Flushing f, float x) {
  return divide(f, 1, x, /*isFull=*/true, /*flushes=*/false);
}

struct SingleFunction {
  Function onUnit;
  /// ptxas itself computes a function of a constant, and rounds it correctly.
  Function ofConstant;
  float (*keepSubnormals)(Flushing, float) = nullptr;
};

const std::map<std::string_view, SingleFunction> kSingleFunctions{
    {"rcp", {truncated<unit::rcp>, [](double x) { return 1 / x; }, rcp}},
    {"rsqrt",
     {truncated<unit::rsqrt>, [](double x) { return 1 / std::sqrt(x); },
      rsqrt}},
    {"sqrt",
     {truncated<unit::sqrt>, [](double x) { return std::sqrt(x); }, sqrt}},
    {"ex2", {truncated<unit::ex2>, [](double x) { return std::exp2(x); }, ex2}},
    {"lg2", {truncated<unit::lg2>, [](double x) { return std::log2(x); }, lg2}},
    {"sin", {ofRadians<unit::sin>, [](double x) { return std::sin(x); }}},
    {"cos", {ofRadians<unit::cos>, [](double x) { return std::cos(x); }}}};

LaneFunction decodeSingle(Decoder &decoder) {
  std::string_view name = decoder.getName();
  if (name == "tanh")
    return [](U x, U, U, U) {
      return toBits(
          static_cast<float>(truncate(unit::tanh(fromBits<float>(x)))));
    };
  bool isDivision = name == "div", flushes = decoder.take("ftz");
  const SingleFunction &function =
      kSingleFunctions.at(isDivision ? "rcp" : name);
  bool isConstant =
      decoder.getOperand(isDivision ? 2 : 1).kind != Operand::Kind::Register;
  Flushing f{isConstant ? function.ofConstant : function.onUnit};
  if (isDivision)
    return [=, isFull = decoder.take("full")](U a, U b, U, U) {
      return toBits(
          divide(f, fromBits<float>(a), fromBits<float>(b), isFull, flushes));
    };
  if (flushes || !function.keepSubnormals)
    return [=](U x, U, U, U) { return toBits(f(fromBits<float>(x))); };
  return [=, keepSubnormals = function.keepSubnormals](U x, U, U, U) {
    return toBits(keepSubnormals(f, fromBits<float>(x)));
  };
}

/// The unit reads and writes only the upper word of an `f64`.
double ofUpperWord(Function f, double x) {
  constexpr int kFractionBits = kF64.fractionBits - 32;
  double y = flush(f(flush(truncate(x, kFractionBits))));
  return truncate(fromBits<double>(kF64.encode(y)), kFractionBits);
}

/// Takes one step of the third order from the unit's guess.
double refineRsqrt(double x) {
  if (std::fpclassify(x) == FP_SUBNORMAL)
    return refineRsqrt(x * 0x1p54) * 0x1p27;
  if (!std::isnormal(x) || x < 0)
    return 1 / std::sqrt(x);
  double guess = ofUpperWord(unit::rsqrt, x);
  double error = std::fma(x, -(guess * guess), 1);
  return std::fma(std::fma(error, 0.375, 0.5), guess * error, guess);
}

LaneFunction decodeDouble(Decoder &decoder) {
  bool isRsqrt = decoder.getName() == "rsqrt", flushes = decoder.take("ftz");
  decoder.require(isRsqrt || (decoder.getName() == "rcp" && flushes));
  return [=](U bits, U, U, U) {
    auto x = fromBits<double>(bits);
    return toBits(flushes ? ofUpperWord(isRsqrt ? unit::rsqrt : unit::rcp, x)
                          : refineRsqrt(x));
  };
}

LaneFunction decodeHalves(Decoder &decoder, Type type) {
  bool isTanh = decoder.getName() == "tanh", flushes = decoder.take("ftz");
  decoder.require(isTanh || decoder.getName() == "ex2");
  FloatFormat format = type.format;
  double limit = std::exp2(1 << (format.exponentBits - 1));
  auto compute = [=](U bits) {
    double x = format.decode(bits), y = isTanh ? unit::tanh(x) : unit::ex2(x);
    // The result is truncated, and yet overflows.
    bits = format.encode(y >= limit ? HUGE_VAL : y, Rounding::Zero);
    return flushes ? format.flush(bits) : bits;
  };
  return [=](U x, U, U, U) {
    return compute(x) | (type.count == 2 ? compute(x >> 16) << 16 : 0);
  };
}

} // namespace

Action decodeApproximation(Decoder &decoder) {
  decoder.require(isApproximation(decoder.statement));
  decoder.take("approx");
  Type type = decoder.takeType();
  decoder.require(type.bits == 16 || (type.bits > 16 && type.count == 1));
  return decodeEachLane(decoder, decoder.getName() == "div" ? 2 : 1, type,
                        type.bits == 16   ? decodeHalves(decoder, type)
                        : type.bits == 32 ? decodeSingle(decoder)
                                          : decodeDouble(decoder));
}

} // namespace tilec::sim
