/// Holds the interpreter's arithmetic to LLVM's `APFloat` and `APInt`.

#include "compiler/interpreter/native/Elementwise.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"

#include <gtest/gtest.h>

#include <random>

using llvm::APFloat;
using llvm::APInt;

namespace tilec::interpreter {
namespace {

constexpr auto kNearestEven = APFloat::rmNearestTiesToEven;

struct Format {
  NumberType type;
  const llvm::fltSemantics &semantics;

  APFloat read(Word bits) const { return {semantics, APInt(type.width, bits)}; }

  bool holds(Word bits, const APFloat &value) const {
    return value.isNaN() ? read(bits).isNaN()
                         : read(bits).bitwiseIsEqual(value);
  }
};

const Format kFormats[] = {
    {{NumberType::F8E4M3, 8}, APFloat::Float8E4M3FN()},
    {{NumberType::F8E5M2, 8}, APFloat::Float8E5M2()},
    {{NumberType::F8E4M3FNUZ, 8}, APFloat::Float8E4M3FNUZ()},
    {{NumberType::F8E5M2FNUZ, 8}, APFloat::Float8E5M2FNUZ()},
    {{NumberType::F16, 16}, APFloat::IEEEhalf()},
    {{NumberType::BF16, 16}, APFloat::BFloat()},
    {{NumberType::F32, 32}, APFloat::IEEEsingle()},
    {{NumberType::F64, 64}, APFloat::IEEEdouble()}};

Word apply(std::string_view name, NumberType from, NumberType to, Word a,
           Word b = 0, Word c = 0) {
  Word result = 0;
  findElementwise(name)({from, to, {&a, &b, &c}, &result, 1});
  return result;
}

/// Every pattern of a narrow type. For a wide one, patterns whose low bits are
/// a tie at some place, and their neighbours.
std::vector<Word> getPatterns(NumberType type) {
  std::vector<Word> patterns;
  std::mt19937_64 random(type.width);
  for (Word i = 0; i <= std::min<Word>(type.getMask(), 0xffff); ++i) {
    Word bits = random();
    if (type.width == 64 && type.isFloat() && i % 2)
      bits = (bits << 63) | ((870 + (random() % 300)) << 52) | (bits >> 12);
    if (!type.isFloat())
      bits >>= random() % 64;
    unsigned place = random() % type.width;
    bits = ((bits >> place | 1) << place) + (random() % 3) - 1;
    patterns.push_back(type.width <= 16 ? i : bits & type.getMask());
  }
  return patterns;
}

TEST(Conversions, FloatsRoundOnce) {
  for (const Format &from : kFormats) {
    std::vector<Word> patterns = getPatterns(from.type);
    for (const Format &to : kFormats) {
      for (Word bits : patterns) {
        APFloat value = from.read(bits);
        bool inexact = false, negative = value.isNegative();
        bool saturates =
            value.isInfinity() && !APFloat::semanticsHasInf(to.semantics);
        auto status = value.convert(to.semantics, kNearestEven, &inexact);
        if (saturates || (status & APFloat::opOverflow && to.type.width == 8))
          value = APFloat::getLargest(to.semantics, negative);
        ASSERT_TRUE(to.holds(apply("truncf", from.type, to.type, bits), value))
            << "kind " << +from.type.kind << " to " << +to.type.kind << " of "
            << std::hex << bits;
      }
    }
  }
}

TEST(Conversions, IntegersRoundOnce) {
  for (unsigned width : {8, 32, 64}) {
    NumberType from{NumberType::Integer, width};
    for (Word bits : getPatterns(from)) {
      for (const Format &to : kFormats) {
        for (bool isSigned : {false, true}) {
          APFloat value(to.semantics);
          auto status =
              value.convertFromAPInt({width, bits}, isSigned, kNearestEven);
          if (status & APFloat::opOverflow && to.type.width == 8)
            value = APFloat::getLargest(to.semantics,
                                        isSigned && from.signExtend(bits) < 0);
          ASSERT_TRUE(to.holds(
              apply(isSigned ? "sitofp" : "uitofp", from, to.type, bits),
              value))
              << "kind " << +to.type.kind << " of " << std::hex << bits;
        }
      }
    }
  }
}

TEST(Conversions, FloatsSaturateToIntegers) {
  for (const Format &from : kFormats) {
    for (Word bits : getPatterns(from.type)) {
      for (unsigned width : {8, 64}) {
        for (bool isUnsigned : {false, true}) {
          llvm::APSInt value(width, isUnsigned);
          bool exact = false;
          from.read(bits).convertToInteger(value, APFloat::rmTowardZero,
                                           &exact);
          ASSERT_EQ(apply(isUnsigned ? "fptoui" : "fptosi", from.type,
                          {NumberType::Integer, width}, bits),
                    value.getZExtValue())
              << "kind " << +from.type.kind << " of " << std::hex << bits;
        }
      }
    }
  }
}

TEST(Arithmetic, FloatsRoundOnce) {
  for (const Format &format : llvm::ArrayRef(kFormats).drop_front(4)) {
    std::vector<Word> patterns = getPatterns(format.type);
    std::mt19937_64 random(format.type.kind);
    for (Word a : patterns) {
      Word b = patterns[random() % patterns.size()];
      Word c = patterns[random() % patterns.size()];
      APFloat x = format.read(a), y = format.read(b), fused = x;
      fused.fusedMultiplyAdd(y, format.read(c), kNearestEven);
      std::pair<const char *, APFloat> cases[] = {
          {"addf", x + y},
          {"mulf", x * y},
          {"divf", x / y},
          {"maximumf", llvm::maximum(x, y)},
          {"minimumf", llvm::minimum(x, y)},
          {"fma", fused}};
      for (const auto &[name, value] : cases)
        ASSERT_TRUE(
            format.holds(apply(name, format.type, format.type, a, b, c), value))
            << name << std::hex << ' ' << a << ' ' << b << ' ' << c;
    }
  }
}

TEST(Arithmetic, AllPairsOfBytes) {
  using llvm::APIntOps::RoundingSDiv;
  NumberType type{NumberType::Integer, 8};
  APInt poison(8, type.getPoison());
  for (Word pair = 0; pair <= 0xffff; ++pair) {
    APInt a(8, pair >> 8), b(8, pair & 0xff);
    bool divides = !b.isZero() && !(a.isMinSignedValue() && b.isAllOnes());
    std::pair<const char *, APInt> cases[] = {
        {"subi", a - b},
        {"maxsi", llvm::APIntOps::smax(a, b)},
        {"mulsi_extended high", llvm::APIntOps::mulhs(a, b)},
        {"mului_extended high", llvm::APIntOps::mulhu(a, b)},
        {"shrsi", b.ult(8) ? a.ashr(b) : poison},
        {"remsi", divides ? a.srem(b) : poison},
        {"divui", b.isZero() ? poison : a.udiv(b)},
        {"floordivsi",
         divides ? RoundingSDiv(a, b, APInt::Rounding::DOWN) : poison},
        {"ceildivsi",
         divides ? RoundingSDiv(a, b, APInt::Rounding::UP) : poison}};
    for (const auto &[name, value] : cases)
      ASSERT_EQ(apply(name, type, type, pair >> 8, pair & 0xff),
                value.getZExtValue())
          << name << std::hex << ' ' << pair;
  }
}

} // namespace
} // namespace tilec::interpreter
