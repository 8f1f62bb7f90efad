// Emitted C computes what the runtime does.

#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/Arithmetic.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

extern "C" {
uint64_t computeInC(int opcode, int type, uint64_t a, uint64_t b);
uint64_t convertInC(int from, int to, uint64_t bits);
int compareInC(int type, uint64_t a, uint64_t b);
uint64_t fuseInC(int type, uint64_t a, uint64_t b, uint64_t c);
uint64_t pickExtremeInC(int type, uint64_t a, uint64_t b, int greatest);
}

namespace {

using namespace tilec;

constexpr int kTypes = kElementInfo.size();

/// Limits, ties, their neighbours, and `count` random patterns.
std::vector<uint64_t> listValues(ElementType type, int count) {
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed)
  std::vector<uint64_t> values;
  for (double real : {0.0, -0.0, 1.0, -1.0, 7.0, 64.0, 464.0, 65520.0, 0x1p31,
                      0x1p63, -0x1p63, 0x1.000001p60, HUGE_VAL, -HUGE_VAL})
    for (uint64_t step : {-1, 0, 1})
      values.push_back(wrap(type, fromDouble(type, real) + step));
  for (int i = 0; i < count; ++i)
    values.push_back(wrap(type, random() >> (i % 2 ? 0 : i % 64)));
  return values;
}

/// All NaNs count as one.
uint64_t settle(ElementType type, uint64_t bits) {
  return std::isnan(toDouble(type, bits)) ? ~uint64_t{0} : bits;
}

TEST(EmittedNumbers, Convert) {
  for (int i = 0; i < kTypes * kTypes; ++i) {
    auto from = static_cast<ElementType>(i / kTypes),
         to = static_cast<ElementType>(i % kTypes);
    for (uint64_t bits : listValues(from, 5000))
      ASSERT_EQ(settle(to, convertInC(i / kTypes, i % kTypes, bits)),
                settle(to, convert(from, to, bits)))
          << getInfo(from).name << " " << bits << " to " << getInfo(to).name;
  }
}

TEST(EmittedNumbers, ComputeAndCompare) {
  for (int t = 0; t < kTypes; ++t) {
    auto type = static_cast<ElementType>(t);
    SCOPED_TRACE(getInfo(type).name);
    std::vector<uint64_t> values = listValues(type, 100);
    for (size_t i = 0; i < values.size() * values.size(); ++i) {
      uint64_t a = values[i / values.size()], b = values[i % values.size()],
               c = values[i * 7 / 3 % values.size()];
      auto want = [&](Opcode opcode) {
        return settle(type, compute(opcode, type, a, b, c));
      };
      ASSERT_EQ(compareInC(t, a, b), compare(type, a, b));
      if (!isFloat(type)) {
        for (int op = 0; op <= static_cast<int>(Opcode::ShiftRight); ++op)
          ASSERT_EQ(computeInC(op, t, a, b), want(static_cast<Opcode>(op)))
              << "opcode " << op << " on " << a << " and " << b;
        continue;
      }
      ASSERT_EQ(settle(type, pickExtremeInC(t, a, b, 0)),
                want(Opcode::Minimum));
      ASSERT_EQ(settle(type, pickExtremeInC(t, a, b, 1)),
                want(Opcode::Maximum));
      if (type != ElementType::F64)
        ASSERT_EQ(settle(type, fuseInC(t, a, b, c)), want(Opcode::Fma));
    }
  }
}

} // namespace
