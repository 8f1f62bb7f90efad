// 2^x is 2^n * 2^f, for the whole number n below x. Adding a large constant
// leaves n in the last bits of the sum, from where a shift makes it an
// exponent.

#include "compiler/lower/Exponentials.h"

#include "compiler/lower/Pairs.h"
#include "compiler/lower/Real.h"
#include "dialects/tile/Accuracy.h"

#include <numbers>

using namespace mlir;

namespace tilec::lower {

/// A minimax fit of 2^f from 0 to 1. With its roundings it is within 1.4 units
/// in the last place, and stays below 2.
// NOLINTNEXTLINE(modernize-use-std-numbers): the second is not quite ln 2.
constexpr std::array kCoefficients{1.0,          0.693151295,   0.240164444,
                                   0.0557999127, 0.00901702978, 0.00186713052};
constexpr int64_t kFractionBits = 23, kExponentMask = 0x7F800000;

Fragment exponentiatePair(Emitter &gpu, Operation &op, ValueRange pair) {
  ThreadBuilder &b = gpu.b;
  auto both = [&](double constant) {
    return Fragment(2, Real(gpu, pair[0]).like(constant));
  };
  auto each = [&](ValueRange values, function_ref<Value(Real)> function) {
    return llvm::map_to_vector(values,
                               [&](Value x) { return function({gpu, x}); });
  };
  StringRef subtract = arith::SubFOp::getOperationName(),
            multiply = arith::MulFOp::getOperationName();
  // To reach the subnormals 2^n takes two factors, and so twice the bias.
  bool flushes = tile::getAccuracy(&op) == tile::Accuracy::Fast;
  Fragment x =
      isa<math::ExpOp>(op)
          ? computeInPairs(b, multiply, {pair, both(std::numbers::log2e)})
          : Fragment(pair);
  x = each(x, [&](Real one) {
    return one.call("maximum", {flushes ? -127 : -152}).call("minimum", {128});
  });
  Fragment rounder = both(0x1.8p23 + (flushes ? 127 : 254)),
           shifted = gpu.addRoundingDown(x, rounder.front()),
           fraction = computeInPairs(
               b, subtract,
               {x, computeInPairs(b, subtract, {shifted, rounder})}),
           power = both(kCoefficients.back());
  for (double coefficient : llvm::drop_begin(llvm::reverse(kCoefficients)))
    power = computeInPairs(b, LLVM::FMAOp::getOperationName(),
                           {power, fraction, both(coefficient)});

  auto getHalf = [&](Real sum) {
    return flushes ? b.i32(0)
                   : b.bitAnd(b.shl(sum.getBits(), kFractionBits - 1),
                              kExponentMask);
  };
  if (!flushes)
    power = computeInPairs(b, multiply, {power, each(shifted, [&](Real sum) {
                                           return sum.fromBits(getHalf(sum));
                                         })});
  return computeInPairs(
      b, multiply, {power, each(shifted, [&](Real sum) {
                      return sum.fromBits(b.sub(
                          b.shl(sum.getBits(), kFractionBits), getHalf(sum)));
                    })});
}

} // namespace tilec::lower
