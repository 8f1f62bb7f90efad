// How a call gets on with the program that hosts it: its allocator, contexts,
// interrupts, warnings and forks. The GPUs are the stand-in's.

#include "test/unit/cuda/StandIn.h"
#include "tilec/Kernel.h"
#include "tilec/inspect.h"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <functional>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {

using namespace tilec;
using standin::GreenContext;

constexpr DLDevice kCpu{kDLCPU, 0}, kGpu{kDLCUDA, 0};

/// Each step makes scratch, and passes on views of some that was made before.
constexpr std::string_view kFibonacci = R"(
@kernel
def add(a: Tensor[f32, N], b: Tensor[f32, N], c: Out[f32, N], B: const = 32):
    held = scratch([N], f32)
    for n in grid(tiles(N, B)):
        held[n] = a[n]
    for n in grid(tiles(N, B)):
        c[n] = held[n] + b[n]

@kernel
def fibonacci(y: InOut[f32, N], steps: int, B: const = tune(32, 64)):
    zero = scratch([N], f32, zero=True)
    both = scratch([2, N], f32, zero=True)
    a, b = both[0], both[1]
    add(y, zero, b, B)
    for i in range(steps):
        c = scratch([N], f32)
        add(a, b, c, B)
        if i % 3 != 2:
            add(c, zero, a, B)
            a, b = b, a
    for _ in static_range(8):
        add(b, zero, y, B)
)";

constexpr std::string_view kChain = R"(
@kernel
def chain(y: InOut[f32, N], signals: const = True):
    ready = scratch([N], u32, zero=True)
    for i in grid(N):
        wait(ready[i - 1], 1 if signals else 0)
        y[i] += processors().to(f32)
        if signals:
            signal(ready[i])
)";

/// Each way to go on for ever.
constexpr std::string_view kEndless = R"(
@kernel
def endless(y: InOut[f32, N], turns: int, way: const):
    if way == "while":
        for _ in grid(1):
            while y[0] < turns.to(f32):
                y[0] *= 1.5
    elif way == "for":
        for _ in grid(1):
            for i in range(turns):
                y[0] += 1
    elif way == "items":
        for i in grid(turns):
            atomic_add(y[0], 1)
    else:
        for _ in range(turns):
            for i in grid(N - 1):
                y[i] = 1
)";
constexpr int64_t kForever = int64_t{1} << 60;

/// The stand-in never touches a tensor, so on its GPUs the length may be any.
struct Vector {
  DLTensor view(DLDevice device) {
    return {&value, device, 1, {kDLFloat, 32, 1}, &length, nullptr, 0};
  }

  alignas(16) float value = 0;
  int64_t length = 1;
};

/// A program with an allocator of its own.
struct Host {
  TilecCallOptions getOptions() {
    TilecCallOptions options{};
    options.context = this;
    options.stream = &stream;
    options.allocateScratch = [](void *self, size_t bytes, int32_t device,
                                 void *into) {
      return static_cast<Host *>(self)->allocate(bytes, device, into);
    };
    options.releaseScratch = [](void *self, void *memory) {
      EXPECT_EQ(static_cast<Host *>(self)->lent.erase(memory), 1U);
    };
    options.warn = [](void *self, const char *message) {
      static_cast<Host *>(self)->warnings.emplace_back(message);
    };
    return options;
  }

  void *allocate(size_t bytes, int32_t device, void *into) {
    EXPECT_EQ(device, 0);
    EXPECT_EQ(into, &stream);
    whileAllocating();
    if (lent.size() == limit)
      return nullptr;
    std::unique_ptr<char, void (*)(void *)> block(
        static_cast<char *>(std::aligned_alloc(256, (bytes / 256 + 2) * 256)),
        std::free);
    void *memory = block.get() + skew;
    lent.emplace(memory, std::move(block));
    most = std::max(most, lent.size());
    return memory;
  }

  std::map<void *, std::unique_ptr<char, void (*)(void *)>> lent;
  size_t limit = SIZE_MAX, most = 0, skew = 0;
  std::function<void()> whileAllocating = [] {};
  std::vector<std::string> warnings;
  int stream = 0;
};

class Hosting : public testing::Test {
protected:
  Hosting() {
    record.launches.clear();
    record.mostAllocations = 0;
  }

  static Kernel compileFibonacci(bool simulate = false) {
    return Kernel::compile(kFibonacci,
                           {.kernel = "fibonacci", .simulate = simulate});
  }

  static std::string catchError(const auto &action) {
    try {
      action();
    } catch (const Error &error) {
      return error.what();
    }
    return "no error";
  }

  standin::Record &record = standin::getRecord();
  Host host;
  Vector y;
};

TEST_F(Hosting, ScratchThatALoopCarriesKeepsItsValues) {
  for (bool simulate : {false, true}) {
    y.value = 1;
    compileFibonacci(simulate)({y.view(kCpu), 15});
    EXPECT_EQ(y.value, 89);
  }
}

TEST_F(Hosting, ALoopGivesItsScratchBack) {
  compileFibonacci()({y.view(kGpu), 100});
  EXPECT_LE(record.mostAllocations, 4U);
  EXPECT_TRUE(record.allocations.empty());
}

TEST_F(Hosting, ScratchComesFromTheCallersAllocator) {
  Kernel fibonacci = compileFibonacci();
  TilecCallOptions options = host.getOptions();
  for (int32_t tune : {0, 1}) {
    options.tune = tune;
    host.most = 0;
    fibonacci.callWith({y.view(kGpu), 3}, options);
    EXPECT_GE(host.most, tune ? 32U : 4U);
    EXPECT_TRUE(host.lent.empty());
  }
  EXPECT_EQ(record.mostAllocations, 0U);
}

TEST_F(Hosting, ARehearsalLaunchesNothing) {
  Kernel fibonacci = compileFibonacci();
  TilecCallOptions options = host.getOptions();
  options.rehearse = 1;
  size_t launches = record.launches.size();
  fibonacci.callWith({y.view(kGpu), 3}, options);
  EXPECT_EQ(record.launches.size(), launches);
  EXPECT_EQ(host.most, 0U);
  EXPECT_NE(catchError([&] { fibonacci.callWith({y.view(kGpu)}, options); }),
            "no error");
  TilecTiming timing;
  options.size = sizeof options;
  EXPECT_EQ(tilecTimeCall(fibonacci.get(), nullptr, 0, &options, &timing),
            TILEC_VALUE_ERROR);
  EXPECT_STREQ(
      tilecGetError(),
      "error: a call that is timed, or made among ranks, cannot be rehearsed");
  // The call that it was for finds its variant half made.
  fibonacci({y.view(kGpu), 3});
  EXPECT_GT(record.launches.size(), launches);
}

TEST_F(Hosting, AnAllocatorMayFail) {
  Kernel fibonacci = compileFibonacci();
  TilecCallOptions options = host.getOptions();
  auto explain = [&] {
    return catchError([&] { fibonacci.callWith({y.view(kGpu), 3}, options); });
  };
  host.limit = 2;
  EXPECT_NE(explain().find("cannot make a scratch tensor of f32[1]: the "
                           "caller's allocator did not give 16 bytes"),
            std::string::npos);
  host.skew = 16;
  EXPECT_NE(explain().find("not aligned to 256 bytes"), std::string::npos);
  EXPECT_TRUE(host.lent.empty());
  options.releaseScratch = nullptr;
  EXPECT_EQ(explain(), "error: 'allocateScratch' and 'releaseScratch' must be "
                       "given together");
}

TEST_F(Hosting, AnAllocatorMayCallKernels) {
  Kernel chain = Kernel::compile(kChain), inner = compileFibonacci();
  Vector other;
  host.whileAllocating = [&] { inner({other.view(kGpu), 1}); };
  y.length = 7;
  chain.callWith({y.view(kGpu)}, host.getOptions());
  EXPECT_EQ(record.launches.back().function, "chain_0");
  EXPECT_EQ(record.launches.back().ctas, 7U);
}

TEST_F(Hosting, ItemsThatWaitForEachOtherStartTogether) {
  Kernel chain = Kernel::compile(kChain);
  auto isCooperative = [&](int64_t length, bool signals) {
    y.length = length;
    chain({y.view(kGpu), signals});
    return record.launches.back().isCooperative;
  };
  EXPECT_TRUE(isCooperative(100000, true));
  EXPECT_FALSE(isCooperative(1, true));
  EXPECT_FALSE(isCooperative(100000, false));
}

TEST_F(Hosting, ACallFollowsItsStreamsContext) {
  Kernel chain = Kernel::compile(kChain);
  y.length = 100000;
  chain({y.view(kGpu)});
  standin::Launch whole = record.launches.back();
  // The second has the handle of the first.
  for (int processors : {16, 8}) {
    GreenContext green(processors);
    auto expectGreen = [&] {
      EXPECT_EQ(record.launches.back().context, green.context);
      EXPECT_EQ(record.launches.back().ctas, whole.ctas / 132 * processors);
    };
    chain({y.view(kGpu)}, green.stream);
    expectGreen();
    green.push();
    chain({y.view(kGpu)});
    expectGreen();
    chain({y.view({kDLCUDA, 1})});
    EXPECT_EQ(record.launches.back().device, 1);
    GreenContext::popContext();
    chain({y.view(kGpu)});
    EXPECT_EQ(record.launches.back().context, whole.context);
  }
}

TEST_F(Hosting, AnInterruptStopsAnyLoop) {
  struct Poll {
    std::thread::id caller = std::this_thread::get_id();
    int left = 0;
  } poll;
  TilecCallOptions options{};
  options.context = &poll;
  options.isInterrupted = [](void *context) -> int32_t {
    auto &[caller, left] = *static_cast<Poll *>(context);
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return --left == 0;
  };
  auto expectToStop = [&](const Kernel &kernel, DLDevice device,
                          const char *way) {
    y.value = 0;
    kernel({y.view(device), 0, way});
    poll.left = 2;
    EXPECT_THROW(kernel.callWith({y.view(device), kForever, way}, options),
                 Interrupted)
        << way;
    EXPECT_EQ(poll.left, 0);
    kernel({y.view(device), 0, way});
  };
  for (bool simulate : {false, true}) {
    Kernel endless = Kernel::compile(kEndless, {.simulate = simulate});
    for (const char *way : {"while", "for", "items", "host"})
      expectToStop(endless, kCpu, way);
  }
  expectToStop(Kernel::compile(kEndless), kGpu, "host");
}

TEST_F(Hosting, ASpillIsToldOnceForEachVariant) {
  constexpr std::string_view kCrowded = R"(
@kernel
def crowded(y: InOut[f32, N], B: const):
    for n in grid(tiles(N, B), warps=32, cluster=1):
        v = y[n]
        y[n] = exp(v) / sum(exp(v)) + v
)";
  std::filesystem::path cache =
      testing::TempDir() + "tilec-spills-" + std::to_string(getpid());
  setenv("TILEC_CACHE_DIR", cache.c_str(), 1);
  setenv("TILEC_CACHE_LIMIT", "100", 1);
  // The later kernels find their variants in the cache.
  for (DLDevice device : {kGpu, kGpu, kCpu}) {
    Kernel crowded = Kernel::compile(kCrowded, {.simulate = true});
    host.warnings.clear();
    for (int size : {1024, 65536, 65536})
      crowded.callWith({y.view(device), size}, host.getOptions());
    ASSERT_EQ(host.warnings.size(), 1U);
    EXPECT_TRUE(host.warnings[0].starts_with("<source>:4:"))
        << host.warnings[0];
    EXPECT_NE(host.warnings[0].find("spills"), std::string::npos);
  }
  setenv("TILEC_CACHE_LIMIT", "0", 1);
  std::filesystem::remove_all(cache);
}

TEST_F(Hosting, AScalarMustFitItsParameter) {
  Kernel take = Kernel::compile(R"(
@kernel
def take(y: InOut[f32, N], T: const, by: T = 70000):
    for _ in grid(1):
        y[0] = by.to(f32)
)");
  struct Case {
    DLDataType type;
    double largest, lastThatFits;
  };
  auto below = [](double value) { return std::nextafter(value, 0.0); };
  for (auto [type, largest, last] :
       {Case{{10, 8, 1}, 448, 464}, Case{{12, 8, 1}, 57344, below(61440)},
        Case{{kDLFloat, 16, 1}, 65504, below(65520)},
        Case{{kDLBfloat, 16, 1}, 0x1.fep127, below(0x1.ffp127)},
        Case{{kDLFloat, 32, 1}, 0x1.fffffep127, below(0x1.ffffffp127)}}) {
    take({y.view(kCpu), type, -last});
    EXPECT_EQ(y.value, -largest);
    EXPECT_THROW(take({y.view(kCpu), type, -std::nextafter(last, HUGE_VAL)}),
                 ValueError);
    take({y.view(kCpu), type, std::nan("")});
    EXPECT_TRUE(std::isnan(y.value));
    if (largest == 448) {
      EXPECT_THROW(take({y.view(kCpu), type, HUGE_VAL}), ValueError);
    } else {
      take({y.view(kCpu), type, HUGE_VAL});
      EXPECT_TRUE(std::isinf(y.value));
    }
  }
  EXPECT_NE(catchError([&] {
              take({y.view(kCpu), DLDataType{kDLFloat, 16, 1}});
            }).find("'by' has the type f16, which cannot hold 70000"),
            std::string::npos);
}

/// Whether `action` returns true in a forked child, in good time.
bool succeedsInChild(const std::function<bool()> &action) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(action() ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(Hosting, AForkedChildCompilesWhateverOtherThreadsDo) {
  for (bool simulate : {false, true}) {
    Kernel endless = Kernel::compile(kEndless, {.simulate = simulate});
    std::atomic<bool> stops = false;
    TilecCallOptions options{};
    options.context = &stops;
    options.isInterrupted = [](void *flag) -> int32_t {
      return *static_cast<std::atomic<bool> *>(flag);
    };
    // One compiles and then runs for ever, and the other waits for its turn.
    auto run = [&] {
      Vector own;
      EXPECT_THROW(endless.callWith({own.view(kCpu), kForever, "for"}, options),
                   Interrupted);
    };
    std::jthread first(run), second(run);
    for (int microseconds : {0, 1000, 5000, 200000}) {
      usleep(microseconds);
      EXPECT_TRUE(succeedsInChild([&] {
        endless({y.view(kCpu), 3, "for"});
        return y.value == 3;
      }));
    }
    stops = true;
  }
}

TEST_F(Hosting, PtxasRunsWhenChildrenAreIgnored) {
  EXPECT_TRUE(succeedsInChild([&] {
    std::signal(SIGCHLD, SIG_IGN);
    Kernel::compile(kChain)({y.view(kGpu)});
    return record.launches.back().fromCubin;
  }));
}

} // namespace
