#include "runtime/store/Files.h"
#include "test/unit/tuning/Rig.h"

#include <random>
#include <set>

namespace tilec::tuning {
namespace {

using namespace cost;
using Model = TuningTest;

std::string readExample(const std::string &name) {
  return readProgram(ROOT "/examples/" + name);
}

Call bindMatmul(const Rig &rig, int64_t m, int64_t n, int64_t k) {
  return rig.bind({{"T", ElementType::BF16}, {"M", m}, {"N", n}, {"K", k}});
}

std::string pick(const Rig &rig, const Call &call, uint32_t processors = 132) {
  return formatChoice(Tuner(rig.getSubject(call), "", processors).pick(call));
}

Estimate estimateFirst(const Rig &rig, const Call &call) {
  return Tuner(rig.getSubject(call), "", 132).rank(call).estimates.at(0);
}

TEST_F(Model, FitsTheMatmulToItsExtents) {
  Rig rig(readExample("matmul.tile"));
  EXPECT_EQ(pick(rig, bindMatmul(rig, 8192, 8192, 8192)),
            "BK=64 BM=128 BN=256");
  for (auto [m, n, k] : {std::array{1024, 1024, 1024}, {64, 8192, 4096}}) {
    Call call = bindMatmul(rig, m, n, k);
    Ranking ranking = Tuner(rig.getSubject(call), "", 132).rank(call);
    double items = ranking.estimates[ranking.best].grids[0].items;
    EXPECT_GE(items, 64);
    EXPECT_LE(items, 132);
  }
  EXPECT_TRUE(pick(rig, bindMatmul(rig, 1024, 1024, 1024), 8)
                  .starts_with("BK=64 BM=128 BN=256"));
  EXPECT_NE(pick(rig, bindMatmul(rig, 4095, 4097, 4093)).find("repack=1"),
            std::string::npos);
}

TEST_F(Model, KnowsWhatKeepsTmaBusy) {
  Rig rig(R"(
@kernel
def product(a: Tensor[T, M, K], b: Tensor[T, K, N], c: Out[T, M, N]):
    for m, n in grid(tiles(M, 128), tiles(N, 64), cluster=1):
        acc = zeros([m, n], f32)
        for k in tiles(K, 64):
            acc += a[m, k] @ b[k, n]
        c[m, n] = acc.to(T))");
  auto getTime = [&](int64_t m, int64_t n, int64_t k) {
    return estimateFirst(rig, bindMatmul(rig, m, n, k)).time;
  };
  EXPECT_GT(getTime(1032, 512, 4096), 1.05 * getTime(1152, 512, 4096))
      << "one row of items is nearly all zeros, and all wait for it";
  EXPECT_GT(getTime(1024, 1024, 4072), 1.3 * getTime(1024, 1024, 4096))
      << "rows that straddle lines take two requests";
  EXPECT_GT(getTime(1152, 512, 4072), 1.15 * getTime(1024, 512, 4072))
      << "72 CTAs must share ports, and 64 need not";
}

TEST_F(Model, SharesMisalignedRowsAmongMoreCtas) {
  Rig rig("from std.matmul import matmul");
  EXPECT_TRUE(
      pick(rig, bindMatmul(rig, 304, 672, 3792)).ends_with("cluster=4"));
  EXPECT_TRUE(
      pick(rig, bindMatmul(rig, 240, 6280, 6176)).ends_with("cluster=4x2"));
  EXPECT_EQ(pick(rig, bindMatmul(rig, 4096, 4096, 4096)),
            "BM=128 BN=256 split=False tail=0");
}

TEST_F(Model, HundredsOfExtentsNeedAHandfulOfVariants) {
  Rig rig(readExample("matmul.tile"));
  Tuner tuner(rig.getSubject(bindMatmul(rig, 8, 8, 8)), "", 132);
  for (int64_t side : {256, 4096}) {
    std::set<std::string> choices;
    for (int64_t rows = 1; rows < 10000; rows += 1 + (rows / 64))
      choices.insert(
          formatChoice(tuner.pick(bindMatmul(rig, rows, side, side))));
    EXPECT_LE(choices.size(), 10) << llvm::join(choices, "\n");
  }
}

TEST_F(Model, CountsUsefulWorkWhateverTheTiles) {
  Rig rig("from std.matmul import matmul");
  Tuner tuner(rig.getSubject(bindMatmul(rig, 8, 8, 8)), "", 132);
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20; ++trial) {
    auto draw = [&] { return static_cast<double>(8 * (1 + (random() % 600))); };
    double m = draw(), n = draw(), k = draw();
    Ranking ranking = tuner.rank(bindMatmul(rig, m, n, k));
    for (auto [candidate, each] :
         llvm::zip_equal(tuner.getCandidates(), ranking.estimates)) {
      SCOPED_TRACE(formatChoice(candidate.choice));
      EXPECT_GE(each.time, std::max(each.computeFloor, each.memoryFloor));
      if (each.grids.size() > 1)
        continue;
      EXPECT_NEAR(each.flops / (2 * m * n * k), 1, 1e-9);
      EXPECT_NEAR(each.bytes / (2 * ((m * k) + (k * n) + (m * n))), 1, 1e-9);
    }
  }
}

TEST_F(Model, ACausalMaskHalvesAttention) {
  Rig rig(readExample("attention.tile"));
  auto bind = [&](bool causal) {
    return rig.bind({{"T", ElementType::BF16},
                     {"causal", causal},
                     {"B", 4L},
                     {"H", 16L},
                     {"G", 16L},
                     {"S", 8192L},
                     {"L", 8192L},
                     {"D", 128L}});
  };
  double full = 4.0 * 4 * 16 * 8192 * 8192 * 128;
  EXPECT_DOUBLE_EQ(estimateFirst(rig, bind(false)).flops, full);
  EXPECT_NEAR(estimateFirst(rig, bind(true)).flops / full, 0.5, 0.01);
}

TEST_F(Model, PicksTheAttentionTilesThatMeasureFastest) {
  for (const std::string &text :
       {readExample("attention.tile"),
        std::string("from std.attention import attention")}) {
    Rig rig(text);
    bool hasMore = rig.binder.getSignature().find("E") >= 0;
    for (auto [depth, length, causal, tiles] :
         {std::tuple(64L, 6144L, false, "BM=192 BN=128"),
          {64L, 6144L, true, "BM=192 BN=128"},
          {96L, 4099L, true, "BM=128 BN=128"},
          {128L, 1024L, false, "BM=128 BN=128"},
          {128L, 1024L, true, "BM=128 BN=128"},
          {128L, 6144L, false, "BM=128 BN=128"},
          {128L, 16384L, true, "BM=128 BN=128"},
          {256L, 8192L, false, "BM=128 BN=80"}}) {
      std::vector<NamedValue> arguments{{"T", ElementType::BF16},
                                        {"causal", causal},
                                        {"B", 24576 / length},
                                        {"H", 16L},
                                        {"G", 16L},
                                        {"S", length},
                                        {"L", length},
                                        {"D", depth}};
      if (hasMore)
        arguments.push_back({"E", depth});
      std::string choice = pick(rig, rig.bind(arguments));
      EXPECT_TRUE(choice.starts_with(tiles))
          << choice << " at " << depth << " x " << length;
    }
  }
}

TEST_F(Model, AMemoryBoundKernelChangesOnlyForAClearGain) {
  Rig rig(R"(
@kernel
def scale(x: Tensor[f32, N], y: Out[f32, N], B: const = tune(2048, 1024, 4096, 32)):
    for n in grid(tiles(N, B)):
        y[n] = 2 * x[n])");
  for (int64_t length = 1; length < 1L << 32; length *= 3)
    EXPECT_EQ(pick(rig, rig.bind({{"N", length}})), "B=2048") << length;
  Rig poor(R"(
@kernel
def scale(x: Tensor[f32, N], y: Out[f32, N], B: const = tune(8, 2048)):
    for n in grid(tiles(N, B)):
        y[n] = 2 * x[n])");
  EXPECT_EQ(pick(poor, poor.bind({{"N", 1L << 26}})), "B=2048");
}

TEST_F(Model, AccessesWithAShortStepShareTheirLines) {
  Rig rig(R"(
@kernel
def evens(x: Tensor[bf16, R, 256], y: Out[bf16, R, 128]):
    for r in grid(tiles(R, 16)):
        y[r, :] = x[r, 0::2])");
  Estimate evens = estimateFirst(rig, rig.bind({{"R", 1L << 20}}));
  EXPECT_LT(evens.time, 2.5 * evens.memoryFloor);
}

TEST_F(Model, AvoidsTilesThatSpill) {
  Rig rig(R"(
@kernel
def product(a: Tensor[T, M, K], b: Tensor[T, K, N], c: Out[T, M, N], BM: const = tune(256, 128)):
    for m, n in grid(tiles(M, BM), tiles(N, 256), cluster=2):
        acc = zeros([m, n], f32)
        for k in tiles(K, 64):
            acc += a[m, k] @ b[k, n]
        c[m, n] = acc.to(T))");
  Call call = bindMatmul(rig, 8192, 8192, 8192);
  EXPECT_EQ(pick(rig, call), "BM=128");
  EXPECT_EQ(countCandidates(rig.getSubject(call)).size(), 2)
      << "the author's cluster stands";
}

TEST_F(Model, SkipsCandidatesThatAnAssertRulesOut) {
  Rig rig(R"(
@kernel
def fill(y: Out[f32, N], B: const = tune(48, 256, 128)):
    assert B % 64 == 0
    if N > 1000:
        assert N % B == 0
    for n in grid(tiles(N, B)):
        y[n] = 1)");
  for (auto [length, choice] :
       {std::pair(384L, "B=256"), {1152L, "B=128"}, {1001L, "B=256"}})
    EXPECT_EQ(pick(rig, rig.bind({{"N", length}})), choice);
}

TEST_F(Model, GuessesThatRaggedItemsCoverTheirTensor) {
  Rig rig(R"(
@kernel
def segments(ends: Tensor[i32, E], y: Out[f32, N]):
    for e in grid(E):
        first = ends[e - 1]
        for n in grid(tiles(first, ends[e], 128)):
            y[n] = 1)");
  Estimate ragged = estimateFirst(rig, rig.bind({{"E", 8L}, {"N", 1L << 20}}));
  EXPECT_EQ(ragged.grids[0].items, (1 << 20) / 128);
}

TEST_F(Model, KeepsTheFirstCandidateOfALoopThatItCannotCount) {
  Rig rig(R"(
@kernel
def halve(x: InOut[f32, N], B: const = tune(8, 2048)):
    for n in grid(tiles(N, B)):
        while max(x[n]) > 1:
            x[n] = x[n] / 2)");
  EXPECT_EQ(pick(rig, rig.bind({{"N", 1L << 26}})), "B=8");
}

TEST_F(Model, CostsComeBackFromTheCacheOrAreCountedAgain) {
  Rig rig(readExample("matmul.tile"));
  Call call = bindMatmul(rig, 1000, 2001, 3000);
  auto listTimes = [&] {
    return llvm::map_to_vector(
        Tuner(rig.getSubject(call), "", 132).rank(call).estimates,
        [](const Estimate &each) { return each.time; });
  };
  auto counted = listTimes();
  std::filesystem::path entry = *std::filesystem::directory_iterator(cache);
  auto identify = [&] {
    llvm::sys::fs::UniqueID id;
    EXPECT_FALSE(llvm::sys::fs::getUniqueID(entry.string(), id));
    return id;
  };
  llvm::sys::fs::UniqueID written = identify();
  EXPECT_EQ(listTimes(), counted);
  EXPECT_EQ(identify(), written);
  std::filesystem::resize_file(entry, std::filesystem::file_size(entry) / 2);
  EXPECT_EQ(listTimes(), counted);
  EXPECT_NE(identify(), written);
}

} // namespace
} // namespace tilec::tuning
