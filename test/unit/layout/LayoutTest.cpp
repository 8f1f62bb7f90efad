#include "compiler/targets/nvidia/Fragments.h"

#include "llvm/Support/raw_ostream.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

using namespace tilec::tilegpu;
using namespace tilec::nvidia;

namespace {

std::string show(const Layout &layout) {
  std::string text;
  llvm::raw_string_ostream(text) << layout;
  return text;
}

/// The position in each register of a thread.
SmallVector<Position> getHeld(const Layout &layout, int64_t warp,
                              int64_t lane) {
  SmallVector<Position> held = layout.getRegisterPositions();
  for (Position &position : held)
    for (unsigned axis = 0; axis < layout.getRank(); ++axis)
      position[axis] += layout.getThreadOffset(axis, warp, lane);
  return held;
}

/// Every position must be held, and each by as many threads.
void expectCovers(const Layout &layout, ArrayRef<int64_t> shape,
                  int64_t warps) {
  ASSERT_TRUE(layout.isValid({warps, kWarpLanes})) << show(layout);
  std::map<Position, int64_t> holders;
  for (int64_t thread = 0; thread < warps * kWarpLanes; ++thread)
    for (const Position &position :
         getHeld(layout, thread / kWarpLanes, thread % kWarpLanes))
      ++holders[position];
  int64_t copies =
      warps * kWarpLanes / layout.count(Unit::Warp) / layout.count(Unit::Lane);
  for (const Position &position : listPositions(shape))
    ASSERT_EQ(holders[position], copies) << show(layout);
}

TEST(Layout, PlacesTheHeadersExample) {
  Layout layout = getGroupAccumulator(128, 176, 2, 1);
  EXPECT_EQ(show(layout),
            "[warp 8*1, reg 2, lane 8*4], [reg 22, lane 4*1, reg 2]");
  EXPECT_EQ(getHeld(layout, 1, 14)[flatten({1, 3}, {2, 44})],
            (Position{27, 13}));
  EXPECT_EQ(show(layout.dropAxis(1)), "[warp 8*1, reg 2, lane 8*4]");
}

TEST(Layout, MergesDigitsThatCountOn) {
  EXPECT_EQ(Layout({Digits{Digit::reg(3), Digit::reg(1), Digit::reg(2),
                           Digit::lane(4, 8), Digit::lane(8, 1)}}),
            Layout({Digits{Digit::reg(6), Digit::lane(32, 1)}}));
  EXPECT_EQ(Layout({Digits{Digit::lane(4, 1), Digit::lane(8, 4)}})
                .getDigits(0)
                .size(),
            2U);
}

TEST(Layout, RefusesDigitsThatShareOrLackThreads) {
  EXPECT_FALSE(Layout({{Digit::lane(8, 1)}, {Digit::lane(4, 4)}})
                   .isValid({1, kWarpLanes}));
  EXPECT_FALSE(Layout({Digits{Digit::warp(8, 1)}}).isValid({12, kWarpLanes}));
  EXPECT_TRUE(Layout({{Digit::warp(3, 4)}, {Digit::warp(2, 1)}})
                  .isValid({12, kWarpLanes}));
}

TEST(Layout, BlockedCoversAnyShape) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  auto pick = [&](int64_t most) {
    return 1 + static_cast<int64_t>(random() % most);
  };
  for (int round = 0; round < 150; ++round) {
    Position shape(pick(3));
    for (int64_t &size : shape)
      size = pick(shape.size() == 1 ? 900 : 60 / std::ssize(shape));
    int64_t warps = pick(12);
    expectCovers(Layout::getBlocked(shape, pick(std::ssize(shape)) - 1,
                                    1 << (pick(5) - 1), {warps, kWarpLanes}),
                 shape, warps);
  }
}

TEST(Layout, BlockedKeepsRowsInWarpsAndNeverRoundsUpFar) {
  EXPECT_EQ(show(Layout::getBlocked({16, 256}, 1, 8, {4, kWarpLanes})),
            "[reg 4, warp 4*1], [lane 32*1, reg 8]");
  EXPECT_EQ(Layout::getBlocked({781}, 0, 1, {1, kWarpLanes}).getExtent(0), 800);
}

TEST(Layout, AccumulatorsMatchTheHardwaresFragments) {
  Layout layout = getGroupAccumulator(64, 24, 1, 1);
  for (int64_t thread = 0; thread < 128; ++thread) {
    int64_t warp = thread / 32, quad = thread % 32 / 4, member = thread % 4;
    SmallVector<Position> held = getHeld(layout, warp, thread % 32);
    for (int64_t i = 0; i < 12; ++i)
      EXPECT_EQ(held[flatten({i / 2 % 2, (2 * (i / 4)) + (i % 2)}, {2, 6})],
                (Position{(16 * warp) + quad + (8 * (i / 2 % 2)),
                          (8 * (i / 4)) + (2 * member) + (i % 2)}));
  }
  expectCovers(getGroupAccumulator(192, 80, 3, 1), {192, 80}, 12);
  expectCovers(getGroupAccumulator(64, 256, 1, 2), {64, 256}, 8);
  expectCovers(getWarpAccumulator(70, 21, 2, 3), {70, 21}, 6);
}

TEST(Layout, AnAccumulatorIsASixteenBitLeftOperand) {
  Layout scores = getGroupAccumulator(128, 176, 2, 1);
  Layout output = getGroupAccumulator(128, 128, 2, 1);
  EXPECT_EQ(getLeftOperand(output, 176, 2), scores);
  EXPECT_NE(getLeftOperand(output, 176, 1), scores);
  EXPECT_EQ(show(getRightOperand(output, 16, 2)),
            "[reg 2, lane 4*1, reg 2], [reg 16, lane 8*4]");
}

TEST(Layout, ReshapeMovesNoRegister) {
  Layout from = Layout::getBlocked({8, 384}, 1, 4, {4, kWarpLanes});
  for (const Position &shape :
       {Position{3072}, {8, 3, 128}, {2, 4, 192, 2}, {24, 128}}) {
    Layout to = from.reshape(shape).value_or(Layout());
    ASSERT_EQ(to.getRank(), shape.size());
    for (int64_t thread = 0; thread < 128; ++thread)
      for (auto [before, after] :
           llvm::zip_equal(getHeld(from, thread / 32, thread % 32),
                           getHeld(to, thread / 32, thread % 32)))
        ASSERT_EQ(flatten(before, {8, 384}), flatten(after, shape));
  }
  EXPECT_FALSE(from.reshape({1024, 3}));
  EXPECT_FALSE(
      Layout::getBlocked({781}, 0, 1, {1, kWarpLanes}).reshape({11, 71}));
}

TEST(Layout, MeasuresAndCutsAWarpsShare) {
  Layout layout = getGroupAccumulator(256, 256, 2, 1);
  EXPECT_EQ(layout.getWarpSpan(0), 16);
  EXPECT_EQ(layout.getLaneSpan(1), 8);
  EXPECT_EQ(layout.getVectorWidth(1), 2);
  EXPECT_EQ(show(layout.takeFront(1, 64).value_or(Layout()).dropAxis(0)),
            "[reg 8, lane 4*1, reg 2]");
  EXPECT_FALSE(layout.takeFront(1, 24));
}

} // namespace
