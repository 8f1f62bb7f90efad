#include "runtime/kernel/TensorMap.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace {

using namespace tilec;
using namespace tilec::test;
using enum ElementType;

TensorFacts getFacts(TensorView view) { return deriveFacts(view); }

/// The offset in elements of every index.
std::vector<int64_t> listOffsets(const TensorView &view) {
  std::vector<int64_t> offsets{0};
  for (int dim = 0; dim < view.rank; ++dim) {
    std::vector<int64_t> longer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < view.shape[dim]; ++i)
        longer.push_back(offset + i * view.strides[dim]);
    offsets = longer;
  }
  return offsets;
}

TensorView drawView(std::mt19937 &random) {
  constexpr std::array kTypes{U8, BF16, F32, I64};
  constexpr std::array<int64_t, 12> kStrides{0, 1, 1, 1,  -1,  2,
                                             3, 4, 8, 16, -16, 48};
  TensorView view{.type = kTypes[random() % 4],
                  .rank = static_cast<int>(random() % 4)};
  view.address = 0x10000 + random() % 17 * view.getElementBytes();
  for (int dim = 0; dim < view.rank; ++dim) {
    view.shape[dim] = static_cast<int64_t>(random() % 5);
    view.strides[dim] = kStrides[random() % kStrides.size()];
  }
  return view;
}

TEST(Facts, HoldForRandomViews) {
  std::mt19937 random(1); // NOLINT(*-random-generator-seed)
  int mappable = 0;
  for (int trial = 0; trial < 50000; ++trial) {
    TensorView given = drawView(random), view = given;
    TensorFacts facts = deriveFacts(view);
    ASSERT_EQ(listOffsets(view), listOffsets(given));
    int64_t bytes = view.getElementBytes();
    ASSERT_GE(facts.alignment, bytes);
    ASSERT_EQ(view.address % facts.alignment, 0U);
    for (int dim = 0; dim < view.rank; ++dim) {
      if (dim == facts.unitDim) {
        ASSERT_EQ(view.strides[dim], 1);
        ASSERT_EQ(facts.wholeRows,
                  view.rank > 1 &&
                      view.shape[dim] * bytes % facts.alignment == 0);
      } else {
        ASSERT_EQ(view.strides[dim] * bytes % facts.alignment, 0);
        ASSERT_TRUE(!facts.mappable || view.strides[dim] > 0);
      }
    }
    ASSERT_TRUE(!facts.mappable ||
                (facts.unitDim >= 0 && facts.alignment == 16));
    mappable += facts.mappable;
  }
  EXPECT_GT(mappable, 1000);
}

TEST(Facts, IgnoreExtentsOfZeroAndOne) {
  TensorFacts usual = getFacts(makeView(BF16, {128, 64}));
  EXPECT_EQ(usual, (TensorFacts{1, 16, true, true}));
  for (const TensorView &view :
       {makeView(BF16, {1, 64}), makeView(BF16, {1, 64}, {1, 1}),
        makeView(BF16, {1, 64}, {0, 1}), makeView(BF16, {0, 64}),
        makeView(BF16, {128, 0}), makeView(BF16, {128, 0}, {0, 0}, 0),
        makeView(BF16, {0, 0}, {1, 1}, 0)})
    EXPECT_EQ(getFacts(view), usual) << formatType(view);
  EXPECT_EQ(getFacts(makeView(BF16, {1, 67}, {1, 1})),
            getFacts(makeView(BF16, {9, 67})));
  for (int64_t length = 0; length < 40; ++length)
    EXPECT_EQ(getFacts(makeView(F32, {length})),
              (TensorFacts{0, 16, false, true}));
}

TEST(Facts, KnowTheLimitsOfTensorMaps) {
  constexpr int64_t kExtent = int64_t{1} << 30, kStride = int64_t{1} << 38;
  EXPECT_TRUE(getFacts(makeView(F32, {kExtent - 1})).mappable);
  EXPECT_FALSE(getFacts(makeView(F32, {kExtent})).mappable);
  EXPECT_TRUE(getFacts(makeView(F32, {2, 4}, {kStride - 4, 1})).mappable);
  EXPECT_FALSE(getFacts(makeView(F32, {2, 4}, {kStride, 1})).mappable);
  EXPECT_TRUE(getFacts(makeView(F32, {2, 2, 2, 2, 4})).mappable);
  EXPECT_FALSE(getFacts(makeView(F32, {2, 2, 2, 2, 2, 4})).mappable);
}

TEST(Views, FootprintsAreExactAndOverlapIsNeverMissed) {
  std::mt19937 random(2); // NOLINT(*-random-generator-seed)
  for (int trial = 0; trial < 20000; ++trial) {
    TensorView view = drawView(random);
    std::vector<int64_t> offsets = listOffsets(view);
    std::set<int64_t> distinct(offsets.begin(), offsets.end());
    ASSERT_TRUE(distinct.size() == offsets.size() || mayOverlapItself(view));
    Footprint footprint = getFootprint(view).value_or(Footprint{1, 1});
    int64_t bytes = view.getElementBytes();
    ASSERT_EQ(footprint.begin,
              distinct.empty() ? 0 : *distinct.begin() * bytes);
    ASSERT_EQ(footprint.end,
              distinct.empty() ? 0 : (*distinct.rbegin() + 1) * bytes);
  }
  EXPECT_FALSE(mayOverlapItself(makeView(F32, {3, 1, 4, 5}, {1, 1, -30, 3})));
}

TEST(TensorMaps, EachRuleIsNamed) {
  auto explain = [](const auto &change) {
    TensorMap map{.address = 32,
                  .elementBytes = 2,
                  .rank = 2,
                  .extents = {9, 9},
                  .strides = {0, 32},
                  .box = {32, 256},
                  .swizzleBytes = 64};
    change(map);
    std::string text = catchError([&] { validate(map); });
    return text.substr(text.rfind(':') + 1);
  };
  EXPECT_EQ(explain([](auto &) {}), "no error");
  EXPECT_EQ(explain([](auto &map) { map.rank = 6; }),
            " the rank must be 1 to 5, but is 6");
  EXPECT_EQ(explain([](auto &map) { map.elementBytes = 3; }),
            " an element must be 1, 2, 4 or 8 bytes, but is 3");
  EXPECT_EQ(explain([](auto &map) { map.address = 8; }),
            " the address must be a multiple of 16, but is 8");
  EXPECT_EQ(explain([](auto &map) { map.extents[1] = 0; }),
            " an extent must be 1 to 2^32, but is 0");
  EXPECT_EQ(explain([](auto &map) { map.box[1] = 257; }),
            " a side of the box must be 1 to 256, but is 257");
  EXPECT_EQ(explain([](auto &map) { map.strides[1] = 24; }),
            " a stride must be a multiple of 16 bytes below 2^40, but is 24");
  EXPECT_EQ(explain([](auto &map) { map.swizzleBytes = 16; }),
            " the swizzle must be 0, 32, 64 or 128 bytes, but is 16");
  EXPECT_EQ(explain([](auto &map) { map.box[0] = 4; }),
            " a row of the box must be a multiple of 16 bytes, but is 8");
  EXPECT_EQ(
      explain([](auto &map) { map.box[0] = 64; }),
      " a row of the box must be no more bytes than the swizzle, but is 128");
}

} // namespace
