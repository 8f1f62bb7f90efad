// The runtime's conversions, against LLVM's arbitrary-precision ones.

#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/Arithmetic.h"

#include "llvm/ADT/APSInt.h"

#include <gtest/gtest.h>

#include <random>

namespace {

using namespace tilec;
using enum ElementType;
using llvm::APFloat;

constexpr auto kNearest = APFloat::rmNearestTiesToEven;

const llvm::fltSemantics &getSemantics(ElementType type) {
  return type == F8E4M3       ? APFloat::Float8E4M3FN()
         : type == F8E5M2     ? APFloat::Float8E5M2()
         : type == F8E4M3FNUZ ? APFloat::Float8E4M3FNUZ()
         : type == F8E5M2FNUZ ? APFloat::Float8E5M2FNUZ()
         : type == F16        ? APFloat::IEEEhalf()
         : type == BF16       ? APFloat::BFloat()
         : type == F32        ? APFloat::IEEEsingle()
                              : APFloat::IEEEdouble();
}

APFloat toApFloat(ElementType type, uint64_t bits) {
  return {getSemantics(type), llvm::APInt(getBitWidth(type), bits)};
}

uint64_t convertSlowly(ElementType from, ElementType to, uint64_t bits) {
  // Every source is exact in quadruple precision.
  APFloat exact(APFloat::IEEEquad());
  bool ignored = false;
  if (isFloat(from)) {
    exact = toApFloat(from, bits);
    exact.convert(APFloat::IEEEquad(), kNearest, &ignored);
  } else {
    llvm::APSInt integer(llvm::APInt(getBitWidth(from), bits), !isSigned(from));
    if (!isFloat(to) && to != Bool)
      return integer.extOrTrunc(getBitWidth(to)).getZExtValue();
    exact.convertFromAPInt(integer, isSigned(from), kNearest);
  }
  if (to == Bool)
    return !exact.isZero();
  if (!isFloat(to)) {
    llvm::APSInt integer(getBitWidth(to), !isSigned(to));
    exact.convertToInteger(integer, APFloat::rmTowardZero, &ignored);
    return integer.getZExtValue();
  }
  APFloat result = exact;
  result.convert(getSemantics(to), kNearest, &ignored);
  if (getBitWidth(to) == 8 && !result.isFinite() && !exact.isNaN() &&
      (to != F8E5M2 || exact.isFinite()))
    result = APFloat::getLargest(getSemantics(to), exact.isNegative());
  return result.bitcastToAPInt().getZExtValue();
}

/// All patterns of up to 16 bits. Wider ones end in long runs of equal bits,
/// which makes ties and their neighbours.
std::vector<uint64_t> listPatterns(ElementType type) {
  std::vector<uint64_t> patterns(size_t{1} << std::min(getBitWidth(type), 16));
  std::mt19937_64 random(3); // NOLINT(*-random-generator-seed)
  for (size_t i = 0; i < patterns.size(); ++i) {
    uint64_t bits =
        (random() << random() % 64 >> random() % 64) + random() % 3 - 1;
    if (type == F64 && i % 2)
      bits = (bits & ~(uint64_t{0x7ff} << 52)) | (880 + random() % 280) << 52;
    patterns[i] = getBitWidth(type) <= 16 ? i : wrap(type, bits);
  }
  return patterns;
}

TEST(Numbers, ConvertBetweenEveryPairOfTypes) {
  for (size_t i = 0; i < kElementInfo.size(); ++i) {
    auto from = static_cast<ElementType>(i);
    for (uint64_t bits : listPatterns(from)) {
      for (size_t j = 0; j < kElementInfo.size(); ++j) {
        auto to = static_cast<ElementType>(j);
        uint64_t got = convert(from, to, bits),
                 want = convertSlowly(from, to, bits);
        if (got != want && !(isFloat(to) && toApFloat(to, got).isNaN() &&
                             toApFloat(to, want).isNaN()))
          FAIL() << getInfo(from).name << " " << std::hex << bits << " to "
                 << getInfo(to).name << " is " << got << ", not " << want;
      }
    }
  }
}

TEST(Numbers, FnuzTypesHoldWhatRoundsToTheirLargest) {
  for (auto [type, tie] :
       {std::pair(F8E4M3FNUZ, 248.0), {F8E5M2FNUZ, 61440.0}}) {
    EXPECT_TRUE(canHold(type, std::nextafter(tie, 0)));
    EXPECT_TRUE(canHold(type, NAN));
    EXPECT_FALSE(canHold(type, -tie));
    EXPECT_FALSE(canHold(type, INFINITY));
  }
}

TEST(Numbers, FmaRoundsOnce) {
  // 1.0625^2 is half-way between two bf16s, and only 2^-100 decides.
  uint64_t factor = fromDouble(BF16, 1.0625);
  for (auto [addend, want] :
       {std::pair(0x1p-100, 1.1328125), {-0x1p-100, 1.125}})
    EXPECT_EQ(toDouble(BF16, compute(Opcode::Fma, BF16, factor, factor,
                                     fromDouble(BF16, addend))),
              want);
}

} // namespace
