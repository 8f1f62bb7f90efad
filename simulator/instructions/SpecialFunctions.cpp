#include "simulator/instructions/SpecialFunctions.h"

#include "simulator/instructions/SpecialFunctionTables.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

namespace tilec::sim {
namespace {

constexpr int kFractionBits = 23, kOffsetBits = 17, kSumBits = 40;
constexpr uint32_t kFractionMask = (1U << kFractionBits) - 1;

/// Of a normal number, whose magnitude is 2^exponent * (1 + fraction / 2^23).
struct Fields {
  explicit Fields(double x)
      : exponent(static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff) -
                 1023),
        fraction(std::bit_cast<uint64_t>(x) >> 29 & kFractionMask) {}

  int exponent;
  uint32_t fraction;
};

/// 0 for an `exponent` of -1023.
double getPowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// About `x * x >> 19`. Expanded over the bits of `x`, a square has a term for
/// each bit and each pair of bits; the squarer adds only those from 2^19 up.
uint32_t squareRoughly(uint32_t x) {
  uint32_t top = x >> 10, sum = 2 * top * (top + (x >> 9 & 1));
  for (int bit = 2; bit <= 8; ++bit)
    sum += (x >> bit & 1) * (top >> (8 - bit));
  return sum;
}

/// The top bits of `fraction` pick a piece, and the next 17 a place along it.
/// The result and `bias` are in units of 2^-40.
int64_t interpolate(std::span<const Quadratic> pieces, uint32_t fraction,
                    int bias = 0) {
  uint32_t place = fraction * pieces.size() >> (kFractionBits - kOffsetBits);
  auto [constant, linear, square] = pieces[place >> kOffsetBits];
  int64_t offset = place % (1U << kOffsetBits);
  return (int64_t{constant} << 14) + linear * offset +
         int64_t{square} * 2 * squareRoughly(offset) + bias;
}

double scale(int64_t sum, int exponent) {
  return static_cast<double>(sum) * getPowerOfTwo(-kSumBits) *
         getPowerOfTwo(exponent);
}

/// The sine of `|turns|` and `quarters` quarter turns. Whatever is below 2^-25
/// of a turn is lost.
double getSine(double turns, unsigned quarters) {
  if (!std::isfinite(turns))
    return NAN;
  auto angle =
      static_cast<uint64_t>(std::min(std::fabs(turns), 0x1p23) * 0x1p25);
  quarters += angle >> kFractionBits;
  uint32_t fraction = (quarters & 1 ? ~angle : angle) & kFractionMask;
  double sine = scale(interpolate(kSine, fraction), 0);
  return quarters & 2 ? -sine : sine;
}

} // namespace

double unit::rcp(double x) {
  if (!std::isnormal(x))
    return 1 / x;
  auto [exponent, fraction] = Fields(x);
  return std::copysign(
      scale(interpolate(kReciprocal, fraction, 4046), -exponent), x);
}

double unit::rsqrt(double x) {
  if (!std::isnormal(x) || x < 0)
    return 1 / std::sqrt(x);
  auto [exponent, fraction] = Fields(x);
  bool isOdd = exponent & 1;
  if (!isOdd && fraction == 0)
    return getPowerOfTwo(-exponent / 2);
  return scale(interpolate(isOdd ? kReciprocalRootOdd : kReciprocalRootEven,
                           fraction, -1),
               -(exponent >> 1));
}

double unit::sqrt(double x) {
  if (!std::isnormal(x) || x < 0)
    return std::sqrt(x);
  auto [exponent, fraction] = Fields(x);
  return scale(interpolate(exponent & 1 ? kRootOdd : kRootEven, fraction, -1),
               exponent >> 1);
}

double unit::ex2(double x) {
  if (std::isnan(x))
    return x;
  auto fixed = static_cast<int64_t>(std::clamp(x, -256.0, 256.0) * 0x1p23);
  // A fraction is negated by inverting its bits.
  fixed -= fixed < 0 && (fixed & kFractionMask);
  return scale(interpolate(kExp2, fixed & kFractionMask, 24456),
               fixed >> kFractionBits);
}

double unit::lg2(double x) {
  if (!std::isnormal(x) || x < 0 || x == 1)
    return std::log2(x);
  auto [exponent, fraction] = Fields(x);
  int64_t sum =
      (int64_t{exponent} << kSumBits) + interpolate(kLog2, fraction, 3348);
  // Only 36 bits of the fraction go on, and it is negated by inverting them.
  return sum < 0 ? -scale(~sum >> 4, 4) : scale(sum >> 4, 4);
}

double unit::sin(double turns) {
  return std::copysign(1.0, turns) * getSine(turns, 0);
}

double unit::cos(double turns) { return getSine(turns, 1); }

double unit::tanh(double x) {
  constexpr int kFirstExponent = -8, kLastExponent = 2;
  auto [exponent, fraction] = Fields(x);
  if (exponent < kFirstExponent || std::isnan(x))
    return x;
  if (exponent > kLastExponent)
    return std::copysign(1.0, x);
  const unsigned *starts = kTanhStarts + (exponent - kFirstExponent);
  int64_t sum = interpolate({kTanh + starts[0], kTanh + starts[1]}, fraction);
  return std::copysign(scale(sum, std::min(exponent + 1, 0)), x);
}

} // namespace tilec::sim
