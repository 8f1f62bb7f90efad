// The public interface, through libtilec.so. The GPUs are the stand-in's.

#include "test/unit/cuda/StandIn.h"
#include "tilec/Kernel.h"
#include "tilec/inspect.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <ctime>
#include <deque>
#include <functional>
#include <malloc.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" int32_t storeFromC(int64_t value);
extern "C" int cuStreamBeginCapture_v2(void *, int); // NOLINT(readability-*)
extern "C" int cuStreamEndCapture(void *, void **);  // NOLINT(readability-*)
extern "C" int cuGraphDestroy(void *);               // NOLINT(readability-*)

static std::atomic<size_t> allocationCount;

// The library has its own `operator new`, so allocations are counted below it.
// NOLINTBEGIN(readability-*)
#if __has_feature(address_sanitizer)
extern "C" size_t __sanitizer_get_current_allocated_bytes();
extern "C" __attribute__((visibility("default"))) void
__sanitizer_malloc_hook(const volatile void *, size_t) {
  ++allocationCount;
}
static size_t measureHeap() {
  return __sanitizer_get_current_allocated_bytes();
}
#else
extern "C" void *__libc_malloc(size_t);
extern "C" __attribute__((visibility("default"))) void *
malloc(size_t bytes) noexcept {
  ++allocationCount;
  return __libc_malloc(bytes);
}
static size_t measureHeap() {
#if __GLIBC_PREREQ(2, 33)
  auto heap = mallinfo2();
#else
  auto heap = mallinfo();
#endif
  return heap.uordblks + heap.hblkhd;
}
#endif
// NOLINTEND(readability-*)

namespace {

using namespace tilec;

/// Every test sees its compilations, and none touches the user's cache.
[[maybe_unused]] const int kNoCache = setenv("TILEC_CACHE_LIMIT", "0", 1);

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
            place +
                "'y' is neither on the CPU nor on a GPU that tilec supports");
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

TEST_F(Jit, ErrorsHaveKinds) {
  DLTensor shorter = y.view(), integers = y.view();
  int64_t two = 2;
  shorter.shape = &two;
  integers.dtype.code = kDLInt;
  EXPECT_THROW(scale({x.view()}), TypeError);
  EXPECT_THROW(scale({x.view(), 1}), TypeError);
  EXPECT_THROW(scale({x.view(), integers}), TypeError);
  EXPECT_THROW(scale({x.view(), y.view(), {"gain", 1}}), TypeError);
  EXPECT_THROW(scale({x.view(), y.view(), 1, nullptr, false, 64, 1}),
               TypeError);
  EXPECT_THROW(scale({x.view(), shorter}), ValueError);
  EXPECT_THROW(scale({x.view(), y.view({kDLCUDA, 0})}), ValueError);
  EXPECT_THROW(scale({x.view(), y.view(), {"N", -1}}), ValueError);
  EXPECT_THROW(scale({x.view(), y.view(), {"B", 48}}), CompileError);
  EXPECT_THROW(Kernel::compile("def"), CompileError);
}

TEST_F(Jit, ListsKernelsAndTheirParameters) {
  std::string text = std::string(kScale) + R"(
@kernel
def halve(z: InOut[i8, cdiv(K, 2) + 1]):
    pass
)";
  std::vector<std::string> seen;
  auto describe = [](void *context, TilecKernel *kernel) {
    std::string line = tilecGetKernelName(kernel);
    for (size_t i = 0; const auto *p = tilecGetParameter(kernel, i); ++i)
      line += std::string(" ") + p->name + ":" + std::to_string(p->kind) +
              p->type + (p->rank ? std::string("[") + *p->shape + "]" : "") +
              std::string(p->optional, '?') + std::string(p->defaultCount, '=');
    static_cast<decltype(seen) *>(context)->push_back(line);
    tilecDestroyKernel(kernel);
  };
  ASSERT_EQ(tilecCreateKernels("f.tile", text.data(), text.size(), nullptr,
                               describe, &seen),
            TILEC_OK);
  EXPECT_EQ(seen, (std::vector<std::string>{
                      "scale x:0T[N] y:1T[N] by:3f32= bias:0T[N]? negate:4= "
                      "B:4=== T:5 N:6",
                      "halve z:2i8[cdiv(K, 2) + 1] K:6"}));
  EXPECT_EQ(tilecGetParameter(scale.get(), 5)->defaults[2].value.integer, 128);
}

TEST_F(Jit, WorksOutAnExtentInTheCallersSymbols) {
  Kernel kernel = Kernel::compile(R"(
@kernel
def k(x: Tensor[f32, N], y: Tensor[f32, cdiv(N, 2) + N % D, W], D: const):
    pass
)");
  // A symbol is its text. D is 0, and W has no value.
  std::deque<std::string> texts;
  static constexpr auto keep = [](void *context, std::string text) -> void * {
    return &static_cast<decltype(texts) *>(context)->emplace_back(
        std::move(text));
  };
  static constexpr auto read = [](void *symbol) {
    return *static_cast<std::string *>(symbol);
  };
  TilecSymbols symbols{
      sizeof symbols,
      &texts,
      [](void *context, int64_t value) {
        return keep(context, std::to_string(value));
      },
      [](void *context, const char *name) {
        return *name == 'W' ? nullptr : keep(context, name);
      },
      [](void *, void *value) -> int32_t { return read(value) == "D"; },
      [](void *context, const char *operation, void *a, void *b) {
        return keep(context,
                    "(" + read(a) + " " + operation + " " + read(b) + ")");
      }};
  auto evaluate = [&](size_t parameter, size_t dim) -> std::string {
    void *extent = nullptr;
    return tilecEvaluateExtent(kernel.get(), parameter, dim, &symbols,
                               &extent) == TILEC_OK
               ? read(extent)
               : tilecGetError();
  };
  EXPECT_EQ(evaluate(1, 0), "((N cdiv 2) + 0)");
  EXPECT_EQ(evaluate(1, 1), "error: the symbols give no value for W");
  EXPECT_EQ(evaluate(1, 2), "error: parameter 1 has no dimension 2");
  EXPECT_EQ(evaluate(9, 0), "error: parameter 9 has no dimension 0");
  symbols.apply = nullptr;
  EXPECT_EQ(evaluate(1, 0), "error: 'symbols' must have all four functions");
}

TEST_F(Jit, HasOutputsAllocatedOnceTheInputsPass) {
  std::function<const DLTensor *(const DLTensor &)> allocate;
  TilecCallOptions options{};
  // That of the first release, whose programs must keep working.
  options.size = offsetof(TilecCallOptions, allocateScratch);
  options.context = &allocate;
  options.allocate = [](void *context, size_t parameter,
                        const DLTensor *wanted) {
    EXPECT_EQ(parameter, 1U);
    return (*static_cast<decltype(allocate) *>(context))(*wanted);
  };
  auto call = [&](std::initializer_list<Argument> arguments) {
    return tilecCallKernelWith(scale.get(), arguments.begin(), arguments.size(),
                               &options);
  };
  DLTensor made = y.view();
  allocate = [&](const DLTensor &wanted) {
    EXPECT_EQ(wanted.shape[0], 3);
    EXPECT_EQ(wanted.dtype.bits, 32);
    // An allocator may itself call kernels.
    Vector other{{5}};
    scale({other.view(), other.view(), 7});
    made.device = wanted.device;
    options.stream = &made;
    return &made;
  };
  EXPECT_EQ(call({x.view()}), TILEC_OK);
  EXPECT_EQ(y.data, (std::vector<float>{2, 4, 6}));
  EXPECT_EQ(call({x.view({kDLCUDA, 1})}), TILEC_OK);
  EXPECT_EQ(record.launches.back().stream, &made);

  allocate = [&](const DLTensor &) { return &made; };
  EXPECT_EQ(call({x.view()}), TILEC_VALUE_ERROR);
  allocate = [](const DLTensor &) { return nullptr; };
  EXPECT_EQ(call({x.view(), y.view()}), TILEC_OK);
  EXPECT_EQ(call({{"N", 3}, {"T", kF32}}), TILEC_TYPE_ERROR);
  EXPECT_EQ(call({x.view()}), TILEC_ERROR);
  EXPECT_STREQ(tilecGetError(), "error: could not allocate 'y', a f32[3]");
}

TEST_F(Jit, SimulatesOverlappingViews) {
  Kernel simulated = Kernel::compile(kScale, {.simulate = true});
  Vector all{{1, 2, 3, 4, 5, 6}};
  DLTensor even = all.view(), odd = all.view();
  std::array<int64_t, 2> strides{2, -2};
  even.shape = odd.shape = &x.length;
  even.strides = strides.data();
  odd.strides = &strides[1];
  odd.byte_offset = 20;
  simulated({even, odd, 10, x.view()});
  EXPECT_EQ(all.data, (std::vector<float>{1, 53, 3, 32, 5, 11}));
}

TEST_F(Jit, RunsATilebin) {
  Kernel stored = Kernel::load(FIXTURE, {.kernel = "scale"});
  std::array<uint16_t, 2> halves{0x3c00, 0x4000};
  std::array<int64_t, 2> shape{1, 2};
  DLTensor both{halves.data(), {kDLCPU, 0}, 2, {kDLFloat, 16, 1},
                shape.data(),  nullptr,     0};
  stored({both, both});
  EXPECT_EQ(halves, (std::array<uint16_t, 2>{0x4000, 0x4400}));
  both.device = {kDLCUDA, 0};
  stored({both, both});
  EXPECT_TRUE(record.launches.back().fromCubin);
  both.dtype = kBF16;
  EXPECT_THROW(stored({both, both}), TypeError);
}

TEST_F(Jit, CompilesForAThreadWithLittleStack) {
  static std::string text = "def g0(v):\n    return v\n";
  for (int i = 1; i < 60; ++i)
    text += "def g" + std::to_string(i) + "(v):\n    return 1 + (1 + (1 + g" +
            std::to_string(i - 1) + "(v)))\n";
  text += "@kernel\ndef deep(y: InOut[f32, 3]):\n    for i in grid(3):\n"
          "        y[i] = g59(y[i])\n";
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{64} << 10);
  pthread_t thread{};
  auto run = [](void *vector) -> void * {
    Kernel::compile(text)({static_cast<Vector *>(vector)->view()});
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &y), 0);
  pthread_join(thread, nullptr);
  EXPECT_EQ(y.data[0], 177);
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
            "sm_86, sm_89, sm_100f, sm_120, gfx942, gfx950");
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
  std::array<TilecOptions, 2> later{};
  later[0].size = sizeof later;
  later[1].debug = 1;
  EXPECT_EQ(tilecCreateKernel("a", "", 0, later.data(), &kernel),
            TILEC_VALUE_ERROR);
  EXPECT_STREQ(tilecGetError(), "error: this TilecOptions sets a member that "
                                "needs a later version of tilec");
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

TEST_F(Jit, ExtentsOnlyPickAmongCandidates) {
  Kernel matmul = Kernel::load(EXAMPLES "/matmul.tile");
  for (int64_t m = 0; m < 300; ++m)
    multiply(matmul, m, 8 * (m % 7), 8 * (m % 11));
  EXPECT_EQ(matmul.countVariants(), 2U) << "for empty and for small products";
  EXPECT_TRUE(record.allocations.empty());
}

TEST_F(Jit, OnlyNewFactsCompile) {
  Vector large(std::vector<float>(600));
  auto call = [&](int64_t length, int offset, double by) {
    DLTensor input = large.view({kDLCUDA, 0}), output = input;
    input.shape = output.shape = &length;
    input.data = std::bit_cast<void *>(uint64_t{4096} + offset);
    scale({input, output, by});
  };
  for (int64_t length = 0; length < 600; ++length)
    call(length, 16 * static_cast<int>(length % 3), 0.5 * (length % 40));
  EXPECT_EQ(scale.countVariants(), 1U);
  for (int offset : {4, 12, 8, 24, 0})
    call(100, offset, 1);
  EXPECT_EQ(scale.countVariants(), 3U);
}

TEST_F(Jit, ANewKernelInheritsNoCalls) {
  for (bool negates : {false, true}) {
    std::string text(kScale);
    if (negates)
      text.replace(text.find("* by"), 4, "* -by");
    Kernel::compile(text)({x.view(), y.view()});
    EXPECT_EQ(y.data[0], negates ? -2 : 2);
  }
}

TEST_F(Jit, ManyCallsLeakNothing) {
  int modules = record.modules;
  {
    Kernel stage = Kernel::compile(R"(
@kernel
def stage(y: Out[f32, N]):
    spare = scratch([N % 64 + 1], f32, zero=True)
    for n in grid(tiles(N, 64)):
        y[n] = spare[n]
)");
    record.keepsLaunches = false;
    size_t settled = 0;
    for (int64_t length = 0; length < 110000; ++length) {
      if (length == 10000)
        settled = measureHeap();
      DLTensor output = y.view({kDLCUDA, 0});
      output.shape = &length;
      stage({output});
      record.memoryCalls.clear();
    }
    record.keepsLaunches = true;
    // One small block a call would come to megabytes.
    EXPECT_LE(measureHeap(), settled + 50000);
    EXPECT_TRUE(record.allocations.empty());
  }
  EXPECT_EQ(record.modules, modules);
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

TEST_F(Jit, TuningWaitsForTheCaptureToEnd) {
  int stream = 0;
  DLTensor from = x.view({kDLCUDA, 0}), to = y.view({kDLCUDA, 0});
  auto countLaunches = [&] {
    size_t before = record.launches.size();
    scale.tune({from, to}, &stream);
    return record.launches.size() - before;
  };
  cuStreamBeginCapture_v2(&stream, 0);
  EXPECT_EQ(countLaunches(), 1);
  void *graph = nullptr;
  cuStreamEndCapture(&stream, &graph);
  cuGraphDestroy(graph);
  EXPECT_FALSE(record.spoiledCapture);

  size_t allocations = record.allocations.size();
  EXPECT_GT(countLaunches(), 2);
  EXPECT_EQ(record.allocations.size(), allocations);
  EXPECT_EQ(countLaunches(), 1);
}

TEST_F(Jit, TimesACallOnCopiesOfWhatItWrites) {
  DLTensor from = x.view({kDLCUDA, 0}), to = y.view({kDLCUDA, 0});
  std::array<TilecArgument, 2> arguments{
      {{nullptr, TILEC_TENSOR, {.tensor = &from}},
       {nullptr, TILEC_TENSOR, {.tensor = &to}}}};
  size_t allocations = record.allocations.size();
  record.launches.clear();
  record.takesCubins = false;
  TilecTiming timing{};
  TilecStatus status = tilecTimeCall(scale.get(), arguments.data(),
                                     arguments.size(), nullptr, &timing);
  record.takesCubins = true;
  ASSERT_EQ(status, TILEC_OK) << tilecGetError();
  EXPECT_NEAR(timing.measured, 10, 1e-3);
  EXPECT_GT(timing.predicted, timing.floor);
  EXPECT_EQ(record.allocations.size(), allocations);
  std::string output(reinterpret_cast<const char *>(&to.data), sizeof to.data);
  ASSERT_FALSE(record.launches.empty());
  for (const standin::Launch &launch : record.launches) {
    ASSERT_FALSE(launch.parameters.empty());
    EXPECT_EQ(std::ranges::count(launch.parameters, output), 0);
  }
}

TEST_F(Jit, InspectsForTheGpuThatHasTheTensors) {
  DLTensor from = x.view({kDLCUDA, 1});
  TilecArgument argument{nullptr, TILEC_TENSOR, {.tensor = &from}};
  size_t launches = record.launches.size();
  std::string ptx;
  auto take = [](void *text, const char *more, size_t count) {
    static_cast<std::string *>(text)->append(more, count);
  };
  ASSERT_EQ(tilecInspectCall(scale.get(), &argument, 1, TILEC_PTX, nullptr,
                             take, &ptx),
            TILEC_OK);
  EXPECT_NE(ptx.find(".target sm_80"), std::string::npos);
  EXPECT_EQ(record.launches.size(), launches);
  EXPECT_EQ(tilecInspectCall(scale.get(), &argument, 1, 9, nullptr, take, &ptx),
            TILEC_VALUE_ERROR);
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
