// The public interface, through libtilec.so. The GPUs are the stand-in's.

#include "test/unit/cuda/StandIn.h"
#include "tilec/Kernel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <ctime>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" int32_t storeFromC(int64_t value);
extern "C" int cuStreamBeginCapture_v2(void *, int); // NOLINT(readability-*)
extern "C" int cuStreamEndCapture(void *, void **);  // NOLINT(readability-*)
extern "C" int cuGraphDestroy(void *);               // NOLINT(readability-*)

static std::atomic<size_t> allocationCount;

// These stand in for the library's too.
__attribute__((visibility("default"))) void *operator new(size_t bytes) {
  ++allocationCount;
  return std::malloc(bytes);
}
__attribute__((visibility("default"))) void *
operator new(size_t bytes, const std::nothrow_t &) noexcept {
  return operator new(bytes);
}
__attribute__((visibility("default"))) void
operator delete(void *memory) noexcept {
  std::free(memory);
}
__attribute__((visibility("default"))) void operator delete(void *memory,
                                                            size_t) noexcept {
  std::free(memory);
}

namespace {

using namespace tilec;

constexpr DLDataType kF32{kDLFloat, 32, 1}, kBF16{kDLBfloat, 16, 1};

constexpr std::string_view kScale = R"(
@kernel
def scale(x: Tensor[T, N], y: Out[T, N], by: f32 = 2.0, bias: Tensor[T, N] | None = None,
          negate: const = False, B: const = tune(48, 64, 128)):
    assert B % 64 == 0
    for n in grid(tiles(N, B)):
        v = x[n].to(f32) * by
        if bias is not None:
            v += bias[n].to(f32)
        y[n] = (-v if negate else v).to(T)
)";

struct Vector {
  explicit Vector(std::vector<float> values)
      : data(std::move(values)), length(std::ssize(data)) {}
  DLTensor view(DLDevice device = {kDLCPU, 0}) {
    return {data.data(), device, 1, kF32, &length, nullptr, 0};
  }

  std::vector<float> data;
  int64_t length;
};

/// The stand-in never touches a tensor, so these have no memory.
struct Matrix {
  DLTensor view(int gpu = 0) {
    return {std::bit_cast<void *>(address),
            {kDLCUDA, gpu},
            2,
            kBF16,
            shape.data(),
            nullptr,
            0};
  }

  uint64_t address;
  std::array<int64_t, 2> shape;
};

std::string catchError(const auto &action) {
  try {
    action();
  } catch (const Error &error) {
    std::string text = error.what();
    return text.substr(0, text.find('\n'));
  }
  return "no error";
}

class Jit : public testing::Test {
protected:
  void multiply(const Kernel &matmul, int64_t m, int64_t n, int64_t k,
                int gpu = 0, void *stream = nullptr) const {
    constexpr uint64_t kApart = uint64_t{1} << 40;
    Matrix a{kApart, {m, k}}, b{2 * kApart, {k, n}}, c{3 * kApart, {m, n}};
    matmul({a.view(gpu), b.view(gpu), c.view(gpu)}, stream);
  }

  standin::Record &record = standin::getRecord();
  Kernel scale = Kernel::compile(kScale);
  Vector x{{1, 2, 3}}, y{{0, 0, 0}};
};

TEST_F(Jit, TakesArgumentsByPositionOrName) {
  scale({x.view(), y.view()});
  EXPECT_EQ(y.data, (std::vector<float>{2, 4, 6}));
  scale({x.view(), y.view(), 10, x.view(), true});
  EXPECT_EQ(y.data, (std::vector<float>{-11, -22, -33}));
  scale({{"y", y.view()},
         {"x", x.view()},
         {"by", 0.5},
         {"bias", nullptr},
         {"T", kF32},
         {"B", 128U}});
  EXPECT_EQ(y.data, (std::vector<float>{0.5, 1, 1.5}));
  EXPECT_EQ(storeFromC(-7), -7);
}

TEST_F(Jit, LeavesTheDriverForAForkedChildToStart) {
  auto runFamily = [&] {
    scale({x.view(), y.view()});
    if (record.starts == 0 && fork() == 0) {
      scale({x.view({kDLCUDA, 0}), y.view({kDLCUDA, 0})});
      _exit(record.starts == 1 && record.launches.size() == 1 ? 0 : 1);
    }
    int status = 1;
    wait(&status);
    _exit(status == 0 ? 0 : 1);
  };
  // This style starts a fresh process, in which no other test has run.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(runFamily(), testing::ExitedWithCode(0), "");
}

TEST_F(Jit, FollowsStridesAndOffsets) {
  DLTensor backward = x.view();
  int64_t stride = -1;
  backward.strides = &stride;
  backward.byte_offset = 8;
  scale({backward, y.view()});
  EXPECT_EQ(y.data, (std::vector<float>{6, 4, 2}));
}

TEST_F(Jit, ErrorsPointAtTheParameter) {
  auto explain = [&](const auto &change) {
    DLTensor output = y.view();
    change(output);
    return catchError([&] { scale({x.view(), output}); });
  };
  std::string place = "<source>:3:28: error: ";
  int64_t two = 2;
  EXPECT_EQ(explain([&](auto &t) { t.shape = &two; }),
            place + "dimension 0 of 'y' has 2 elements, but N is 3, as in "
                    "dimension 0 of 'x'");
  EXPECT_EQ(explain([](auto &t) { t.device = {kDLCUDA, 1}; }),
            place + "'y' is on GPU 1, but 'x' is on the CPU");
  EXPECT_EQ(explain([](auto &t) { t.device = {kDLMetal, 0}; }),
            place + "'y' is neither on the CPU nor on a CUDA GPU");
  EXPECT_EQ(explain([](auto &t) { t.dtype = {kDLComplex, 64, 1}; }),
            place + "'y' has a type that tilec lacks: DLPack's code 5, with 64 "
                    "bits and 1 lanes");
  EXPECT_EQ(explain([](auto &t) { t.ndim = 9; }),
            place + "'y' has rank 9, and the limit is 8");
  EXPECT_EQ(explain([](auto &t) { t.shape = nullptr; }),
            place + "'y' has a null shape");
  EXPECT_EQ(catchError([&] { scale({x.view()}); }),
            place + "the tensor 'y' is missing");
  EXPECT_EQ(scale.countVariants(), 0U);
}

TEST_F(Jit, AFailedCompilationLeavesTheKernelUsable) {
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_TRUE(catchError([&] {
                  scale({x.view(), y.view(), {"B", 48}});
                }).starts_with("<source>:5:"));
  scale({x.view(), y.view()});
  EXPECT_EQ(y.data[2], 6);
}

TEST_F(Jit, RefusesWrongOptionsAndNulls) {
  EXPECT_EQ(catchError([] { Kernel::compile(kScale, {.target = "sm_70"}); }),
            "error: there is no target 'sm_70'; there are sm_90a, sm_80, "
            "sm_89, sm_120");
  EXPECT_NE(catchError([] {
              Kernel::compile(kScale, {.schedule = "speed=9"});
            }).find("speed"),
            std::string::npos);
  EXPECT_EQ(tilecCallKernel(nullptr, nullptr, 0, nullptr), TILEC_VALUE_ERROR);
  EXPECT_STREQ(tilecGetError(), "error: 'kernel' is null");
  TilecOptions unsized{};
  TilecKernel *kernel = nullptr;
  EXPECT_EQ(tilecLoadKernel("f.tile", &unsized, &kernel), TILEC_VALUE_ERROR);
  EXPECT_STREQ(tilecGetError(),
               "error: the options' 'size' must be sizeof(TilecOptions)");
}

TEST_F(Jit, ThreadsShareOneCompilation) {
  std::vector<std::jthread> threads;
  for (int by = 1; by <= 4; ++by)
    threads.emplace_back([&, by] {
      for (size_t length = 1; length <= 100; ++length) {
        Vector ones(std::vector<float>(length, 1)),
            result(std::vector<float>(length, 0));
        scale({ones.view(), result.view(), by * 1.0});
        EXPECT_EQ(result.data,
                  std::vector<float>(length, static_cast<float>(by)));
      }
    });
  threads.clear();
  EXPECT_EQ(scale.countVariants(), 1U);
}

TEST_F(Jit, ExtentsNeverCompileAgain) {
  Kernel matmul = Kernel::load(EXAMPLES "/matmul.tile");
  for (int64_t m = 0; m < 300; ++m)
    multiply(matmul, m, 8 * (m % 7), 8 * (m % 11));
  EXPECT_EQ(matmul.countVariants(), 1U);
  EXPECT_TRUE(record.allocations.empty());
}

TEST_F(Jit, EachGpuGetsItsOwnTarget) {
  for (int gpu : {1, 0}) {
    scale({x.view({kDLCUDA, gpu}), y.view({kDLCUDA, gpu})});
    EXPECT_EQ(record.launches.back().device, gpu);
    EXPECT_TRUE(record.launches.back().fromCubin);
  }
  Kernel older = Kernel::compile(kScale, {.target = "sm_80"});
  older({x.view({kDLCUDA, 0}), y.view({kDLCUDA, 0})});
  EXPECT_FALSE(record.launches.back().fromCubin);
}

TEST_F(Jit, AColdCallCanBeCaptured) {
  int stream = 0;
  cuStreamBeginCapture_v2(&stream, 0);
  scale({x.view({kDLCUDA, 0}), y.view({kDLCUDA, 0})}, &stream);
  void *graph = nullptr;
  cuStreamEndCapture(&stream, &graph);
  cuGraphDestroy(graph);
  EXPECT_EQ(record.launches.back().stream, &stream);
  EXPECT_FALSE(record.spoiledCapture);
}

TEST_F(Jit, AWarmCallAllocatesNothing) {
  Kernel matmul = Kernel::load(EXAMPLES "/matmul.tile");
  size_t cold = allocationCount;
  multiply(matmul, 4096, 4096, 4096);
  size_t warm = allocationCount;
  EXPECT_GT(warm, cold + 1000) << "the count must see the library";

  constexpr int kCalls = 100000;
  record.keepsLaunches = false;
  std::clock_t start = std::clock();
  for (int i = 0; i < kCalls; ++i)
    multiply(matmul, 4096, 4096, 4096);
  double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  record.keepsLaunches = true;
  EXPECT_EQ(allocationCount, warm);
  std::printf("a warm call takes %.0f ns besides the driver's time\n",
              seconds / kCalls * 1e9);
}

} // namespace
