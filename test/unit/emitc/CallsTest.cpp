// Emitted C asks the driver for what libtilec-runtime.so does, and refuses what
// it refuses. The GPUs are the stand-in's.

#include "test/unit/cuda/StandIn.h"
#include "tilec/Kernel.h"

#include "kernels.h"

#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cstring>
#include <deque>
#include <random>
#include <set>
#include <thread>

extern "C" int cuStreamBeginCapture_v2(void *, int); // NOLINT(readability-*)
extern "C" int cuStreamEndCapture(void *, void **);  // NOLINT(readability-*)
extern "C" int cuGraphDestroy(void *);               // NOLINT(readability-*)
extern "C" int cuCtxGetCurrent(void **);             // NOLINT(readability-*)

namespace {

using namespace tilec;

/// The stand-in never touches a tensor, so these have no memory.
struct View {
  uint64_t address;
  std::vector<int64_t> shape, strides = {};

  void *getData() const { return std::bit_cast<void *>(address); }
  int64_t *getStrides() { return strides.empty() ? nullptr : strides.data(); }
  DLTensor toDLPack(uint8_t bits) {
    return {getData(),
            {kDLCUDA, 0},
            static_cast<int>(shape.size()),
            {kDLFloat, bits, 1},
            shape.data(),
            getStrides(),
            0};
  }
  tilec_f16_2d toMatrix() {
    return {getData(), {shape[0], shape[1]}, getStrides()};
  }
  tilec_f32_nd toAnyRank() {
    return {getData(), static_cast<int>(shape.size()), shape.data(),
            getStrides()};
  }
  tilec_f32_1d toVector() { return {getData(), {shape[0]}, getStrides()}; }
};

/// All that a call did.
struct Outcome {
  std::string error;
  std::vector<std::string> events;
};

class EmittedC : public testing::Test {
protected:
  EmittedC() { record.takesCubins = false; }

  /// Scratch memory is at another address each time, so those read as 0.
  static std::string hideAllocation(std::string bytes) {
    uint64_t first = 0;
    std::memcpy(&first, bytes.data(), std::min(bytes.size(), sizeof first));
    if (first >> 44 != 0 && first >> 48 == 0)
      bytes.replace(0, sizeof first, sizeof first, '\0');
    return bytes;
  }

  Outcome observe(const auto &call) {
    record.launches.clear();
    record.memoryCalls.clear();
    Outcome outcome;
    try {
      if (const char *error = call())
        outcome.error = error;
    } catch (const Error &error) {
      outcome.error = error.what();
    }
    for (const standin::Launch &launch : record.launches) {
      outcome.events.push_back(testing::PrintToString(std::tuple(
          launch.device, launch.function, launch.ctas, launch.threads,
          launch.sharedBytes, launch.clusterSize, launch.overlapsPrevious,
          launch.isCooperative, launch.context, launch.stream)));
      for (const std::string &bytes : launch.parameters)
        outcome.events.push_back(hideAllocation(bytes));
    }
    for (const auto &memoryCall : record.memoryCalls)
      outcome.events.push_back(testing::PrintToString(memoryCall));
    EXPECT_TRUE(record.allocations.empty());
    return outcome;
  }

  /// The runtime's messages add the file, and some add details.
  void expectAlike(const Outcome &inC, const Outcome &inRuntime) {
    constexpr size_t kCompared = 30;
    auto getGist = [](const std::string &error) {
      return error.substr(std::min(error.find("error: "), error.size()),
                          kCompared);
    };
    ASSERT_EQ(getGist(inC.error), getGist(inRuntime.error));
    ASSERT_EQ(inC.events, inRuntime.events);
    seen.insert(inC.events.empty() ? getGist(inC.error) : inC.events.front());
  }

  int64_t pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  }
  bool isOdd() { return random() % 10 == 0; }

  View makeView(uint64_t place, std::vector<int64_t> shape) {
    View view{(isOdd() ? pick({0, 1, 2}) : place) << 32, std::move(shape)};
    if (isOdd())
      view.address += pick({1, 2, 4, 8, 16});
    if (isOdd() && !view.shape.empty())
      view.shape.back() += pick({-100, 1});
    if (isOdd() || isOdd())
      for (size_t i = 0; i < view.shape.size(); ++i)
        view.strides.push_back(
            pick({1, 1, 1, 0, -1, 3, 256, 256, 260, -256, INT64_MAX / 4}));
    return view;
  }

  standin::Record &record = standin::getRecord();
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed)
  std::set<std::string> seen;
  int stream = 0;
};

TEST_F(EmittedC, AColdCallCanBeCapturedOnANewThread) {
  View a{1 << 20, {64, 0}}, b{2 << 20, {0, 64}}, c{3 << 20, {64, 64}};
  cuStreamBeginCapture_v2(&stream, 0);
  std::jthread([&] {
    EXPECT_STREQ(
        tilec_kernels_matmul(a.toMatrix(), b.toMatrix(), c.toMatrix(), &stream),
        nullptr);
    void *context = nullptr;
    cuCtxGetCurrent(&context);
    EXPECT_EQ(context, nullptr);
  }).join();
  void *graph = nullptr;
  cuStreamEndCapture(&stream, &graph);
  cuGraphDestroy(graph);
  EXPECT_EQ(record.launches.back().stream, &stream);
  EXPECT_FALSE(record.spoiledCapture);
}

TEST_F(EmittedC, TheDeviceIsTheTensors) {
  auto multiply = [](uint64_t first, uint64_t others) {
    View a{first + 4096, {8, 8}}, b{others + 8192, {8, 8}},
        c{others + 16384, {8, 8}};
    return tilec_kernels_matmul(a.toMatrix(), b.toMatrix(), c.toMatrix(),
                                nullptr);
  };
  EXPECT_STREQ(multiply(0, standin::kGpuBytes),
               "error: 'b' is on GPU 1, but 'a' is on GPU 0");
  EXPECT_STREQ(multiply(2 * standin::kGpuBytes, 0),
               "error: 'a' is not in the memory of a GPU");
  EXPECT_STREQ(multiply(standin::kGpuBytes, standin::kGpuBytes),
               "error: CUDA could not load the kernel: refused (CUDA_ERROR); "
               "it was compiled for sm_90a");
}

TEST_F(EmittedC, AgreesOnTensors) {
  Kernel matmul = Kernel::load(TILEBIN, {.kernel = "matmul"});
  for (int i = 0; i < 5000 && !HasFailure(); ++i) {
    int64_t m = pick({0, 1, 7, 64, 200}), n = pick({0, 1, 12, 64, 64, 200}),
            k = pick({0, 1, 9, 64, 64, 200});
    View a = makeView(1, {m, k}), b = makeView(2, {k, n}),
         c = makeView(3, {m, n});
    expectAlike(observe([&] {
                  return tilec_kernels_matmul(a.toMatrix(), b.toMatrix(),
                                              c.toMatrix(), &stream);
                }),
                observe([&] {
                  matmul({a.toDLPack(16), b.toDLPack(16), c.toDLPack(16)},
                         &stream);
                  return static_cast<const char *>(nullptr);
                }));
  }
  EXPECT_EQ(matmul.countVariants(), 2U);
  EXPECT_GT(record.encodings, 0);
  EXPECT_GT(seen.size(), 20U);
}

TEST_F(EmittedC, AgreesOnHostCode) {
  Kernel mix = Kernel::load(TILEBIN, {.kernel = "mix"});
  for (int i = 0; i < 2000 && !HasFailure(); ++i) {
    int64_t n = pick({0, 1, 2, 3, 100}), length = pick({0, 5, 17, 17, -1});
    int64_t count = pick({-7, 0, 3, 13, -7, 0, 3, 128});
    double by =
        isOdd() ? static_cast<double>(pick({65519, 65520, -65520})) : 0.1 * i;
    View x = makeView(1, {n}), y = makeView(2, {(length + 1) / 2 % 5}),
         bias = makeView(3, {n});
    tilec_f32_1d given = bias.toVector();
    DLTensor packed = bias.toDLPack(32);
    expectAlike(observe([&] {
                  return tilec_kernels_mix(x.toVector(), y.toVector(), by,
                                           count, i % 2 ? &given : nullptr,
                                           length, &stream);
                }),
                observe([&] {
                  mix({x.toDLPack(32),
                       y.toDLPack(32),
                       by,
                       count,
                       i % 2 ? Argument(packed) : nullptr,
                       {"L", length}},
                      &stream);
                  return static_cast<const char *>(nullptr);
                }));
  }
  EXPECT_EQ(mix.countVariants(), 4U);
  EXPECT_TRUE(seen.contains("error: cannot make a scratch t"));
  EXPECT_TRUE(seen.contains("error: 'by' has the type f16, "));
  EXPECT_GT(seen.size(), 10U);
}

TEST_F(EmittedC, AgreesOnLeadingDimensionsAndViews) {
  Kernel rows = Kernel::load(TILEBIN, {.kernel = "rows"});
  for (int i = 0; i < 3000 && !HasFailure(); ++i) {
    std::vector<int64_t> shape(pick({0, 1, 2, 3, 3, 4}));
    for (int64_t &extent : shape)
      extent = pick({0, 1, 1, 2, 3, 4, 8, 8});
    View x = makeView(1, shape), y = makeView(2, shape);
    int64_t first = pick({-1, 0, 0, 1, 1, 2});
    expectAlike(observe([&] {
                  return tilec_kernels_rows(x.toAnyRank(), y.toAnyRank(), first,
                                            &stream);
                }),
                observe([&] {
                  rows({x.toDLPack(32), y.toDLPack(32), first}, &stream);
                  return static_cast<const char *>(nullptr);
                }));
  }
  EXPECT_EQ(rows.countVariants(), 2U);
  EXPECT_TRUE(seen.contains("error: the '...' of 'y' is [2,"));
  EXPECT_TRUE(seen.contains("error: the strides of 'x' do n"));
  EXPECT_GT(seen.size(), 10U);
}

TEST_F(EmittedC, AgreesOnLists) {
  Kernel many = Kernel::load(TILEBIN, {.kernel = "many"});
  for (int i = 0; i < 3000 && !HasFailure(); ++i) {
    std::deque<View> views;
    std::vector<tilec_f32_1d> xs;
    std::vector<tilec_f32_nd> ys;
    std::vector<DLTensor> xTensors, yTensors;
    for (int64_t left = pick({1, 2, 3}); left > 0; --left) {
      int64_t n = pick({0, 1, 8, 100});
      View &x = views.emplace_back(makeView(2 * left, {n}));
      std::vector<int64_t> shape(pick({0, 1, 2}), 3);
      shape.push_back((n + 1) / 2);
      View &y = views.emplace_back(makeView((2 * left) + 1, shape));
      xs.push_back(x.toVector());
      ys.push_back(y.toAnyRank());
      xTensors.push_back(x.toDLPack(32));
      yTensors.push_back(y.toDLPack(32));
    }
    size_t count = ys.size() - (isOdd() ? 1 : 0);
    tilec_f32_1d_list xList{xs.data(), std::ssize(xs)};
    TilecTensorList xArgument{xTensors.data(), xs.size()},
        yArgument{yTensors.data(), count};
    expectAlike(
        observe([&] {
          return tilec_kernels_many(xList,
                                    {ys.data(), static_cast<int64_t>(count)},
                                    i % 2 ? &xList : nullptr, &stream);
        }),
        observe([&] {
          many({xArgument, yArgument, i % 2 ? Argument(xArgument) : nullptr},
               &stream);
          return static_cast<const char *>(nullptr);
        }));
  }
  EXPECT_EQ(many.countVariants(), 4U);
  EXPECT_TRUE(seen.contains("error: 'ys' has the length 1, "));
  EXPECT_TRUE(seen.contains("error: dimension 1 of 'ys[1]' "));
  EXPECT_GT(seen.size(), 15U);
}

TEST_F(EmittedC, RefusesAScalarThatDoesNotFit) {
  Kernel narrow = Kernel::load(TILEBIN, {.kernel = "narrow"});
  auto expectRefusal = [&](const char *why, double a, int64_t b, int64_t c,
                           int64_t d) {
    EXPECT_EQ(observe([&] {
                return tilec_kernels_narrow(a, b, c, d, nullptr);
              }).error,
              why);
    EXPECT_NE(observe([&] {
                narrow({a, b, c, d});
                return "";
              }).error.find(why),
              std::string::npos);
  };
  expectRefusal("error: 'a' has the type f32, which cannot hold 1e+39", 1e39, 0,
                0, 0);
  expectRefusal("error: 'b' has the type i32, which cannot hold 2147483648", 0,
                int64_t{1} << 31, 0, 0);
  expectRefusal("error: 'c' has the type u32, which cannot hold -1", 0, 0, -1,
                0);
  expectRefusal("error: 'd' has the type u8, which cannot hold 263", 0, 0, 0,
                263);
  EXPECT_STREQ(
      tilec_kernels_narrow(FLT_MAX, INT32_MIN, UINT32_MAX, 255, nullptr),
      nullptr);

  // Pointers to it, and other languages, get the scalars' own types.
  const char *(*function)(float, int32_t, uint32_t, uint8_t, void *) =
      tilec_kernels_narrow;
  EXPECT_STREQ(function(-1, -1, 1, 1, nullptr), nullptr);
  EXPECT_TRUE(observe([&] {
                return function(0, 0, 0, 7, nullptr);
              }).error.find("seen") != std::string::npos);
}

TEST_F(EmittedC, AgreesOnContextsAndOnScratchInLoops) {
  Kernel relay = Kernel::load(TILEBIN, {.kernel = "relay"});
  View y{1 << 20, {100000}};
  auto countCtas = [&](void *into) {
    record.mostAllocations = 0;
    expectAlike(
        observe([&] { return tilec_kernels_relay(y.toVector(), 20, into); }),
        observe([&] {
          relay({y.toDLPack(32), 20}, into);
          return static_cast<const char *>(nullptr);
        }));
    EXPECT_EQ(record.mostAllocations, 3U);
    EXPECT_TRUE(record.launches.at(19).isCooperative);
    return record.launches.at(19).ctas;
  };
  unsigned perProcessor = countCtas(nullptr) / 132;
  for (int processors : {16, 8}) {
    standin::GreenContext green(processors);
    EXPECT_EQ(countCtas(green.stream), processors * perProcessor);
    green.push();
    EXPECT_EQ(countCtas(nullptr), processors * perProcessor);
    standin::GreenContext::popContext();
  }
}

TEST_F(EmittedC, TheRuntimeAloneSaysWhatItLacks) {
  EXPECT_NE(observe([] {
              Kernel::compile("@kernel");
              return "";
            }).error.find("this program has only tilec's runtime"),
            std::string::npos);
  View view{4096, {0, 0}};
  DLTensor onCpu = view.toDLPack(16);
  onCpu.device = {kDLCPU, 0};
  EXPECT_THROW(
      Kernel::load(TILEBIN, {.kernel = "matmul"})({onCpu, onCpu, onCpu}),
      ValueError);
  EXPECT_THROW(Kernel::load(TILEBIN, {.kernel = "mix", .target = "sm_80"}),
               ValueError);
}

} // namespace
