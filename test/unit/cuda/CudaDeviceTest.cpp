// Launch plans on the CUDA device, over a stand-in for the driver.

#include "runtime/cuda/CudaDevice.h"
#include "runtime/plan/Executable.h"
#include "runtime/plan/Timing.h"
#include "test/unit/cuda/StandIn.h"
#include "test/unit/runtime/Helpers.h"

#include <gtest/gtest.h>

#include <cstring>
#include <thread>

namespace {

using namespace tilec;
using namespace tilec::test;
using cuda::CudaDevice;
using Kind = Parameter::Kind;
using MemoryCalls = decltype(standin::Record::memoryCalls);

constexpr std::string_view kPtx = R"(
.target sm_80
.entry work(.param .align 64 .b8 map[128], .param .u64 x, .param .u8 low) {})";

// The registers of `work(x: Tensor[bf16, M, N], count: int)`.
enum : plan::Register {
  kX,
  kRowStride,
  kColumnStride,
  kM,
  kN,
  kCount,
  kScratch,
  kMap = 9
};

class CudaTest : public testing::Test {
protected:
  CudaTest() {
    record.launches.clear();
    record.memoryCalls.clear();
    variant.target = "sm_80";
    variant.ptx = kPtx;
    variant.plan.registers.resize(kMap + plan::kTensorMapRegisters);
    variant.plan.inputs = {{0, kX}, {1, kCount}, {2, kM}, {3, kN}};
    TensorMap map{.elementBytes = 2,
                  .kind = TensorMap::Kind::BFloat,
                  .rank = 2,
                  .box = {64, 32},
                  .swizzleBytes = 128};
    variant.plan.steps = {
        plan::MakeTensorMap{
            kMap, map, kX, {kN, kM}, {kColumnStride, kRowStride}},
        plan::Launch{
            "work", {.threads = 256}, false, kCount, {kMap, kX, kCount}}};
  }

  void TearDown() override {
    EXPECT_EQ(record.modules, 0);
    EXPECT_TRUE(record.allocations.empty());
    EXPECT_FALSE(record.spoiledCapture);
  }

  plan::Launch &getLaunch() {
    return std::get<plan::Launch>(variant.plan.steps.back());
  }

  void addScratch() {
    variant.plan.steps.insert(variant.plan.steps.begin(),
                              plan::Scratch{kScratch,
                                            ElementType::F32,
                                            {kCount, kM},
                                            16,
                                            true,
                                            true,
                                            "<",
                                            ">"});
  }

  void run(const Executable &executable, int64_t count, Stream stream = nullptr,
           const TensorView &x = makeView(ElementType::BF16, {5, 72})) const {
    Call call;
    call.bind(binder, {{{"x", x}, {"count", count}}});
    call.complete();
    executable.run(call, stream);
  }

  void run(int64_t count, int device = 0, Stream stream = nullptr) const {
    run(Executable(CudaDevice::get(device), variant), count, stream);
  }

  /// The CTAs of a call that asks for `count` clusters.
  unsigned countCtas(int64_t count, uint32_t processors = 0) {
    record.launches.clear();
    run(Executable(CudaDevice::get(0), variant, processors), count);
    return record.launches.empty() ? 0 : record.launches.back().ctas;
  }

  standin::Map getMap() const {
    standin::Map map{};
    std::memcpy(&map, record.launches.back().parameters[0].data(), sizeof map);
    return map;
  }

  static cuda::Handle getContext() {
    cuda::Handle context = nullptr;
    cuda::getDriver().getCurrentContext(&context);
    return context;
  }

  standin::Record &record = standin::getRecord();
  Binder binder{
      {"work",
       {declare(Kind::Tensor, "x", ElementType::BF16, {name("M"), name("N")}),
        declare(Kind::Scalar, "count"), declare(Kind::Extent, "M"),
        declare(Kind::Extent, "N")}}};
  Variant variant;
  int streams[2]{}; // NOLINT(modernize-avoid-c-arrays): only addresses matter.
};

TEST_F(CudaTest, DescribesEachGpu) {
  EXPECT_EQ(CudaDevice::get(0).getTarget(), "sm_90a");
  EXPECT_EQ(CudaDevice::get(1).getTarget(), "sm_80");
  EXPECT_EQ(CudaDevice::get(1).getProcessors(), 108U);
  EXPECT_EQ(catchError([] { CudaDevice::get(2); }),
            "error: there is no GPU 2; the driver finds 2");
}

TEST_F(CudaTest, PassesShapeAndParameters) {
  getLaunch().shape = {384, 2, 200000, true};
  run(0x103);
  const standin::Launch &launch = record.launches.at(0);
  EXPECT_EQ(std::tie(launch.ctas, launch.threads, launch.clusterSize,
                     launch.sharedBytes, launch.overlapsPrevious),
            std::tuple(0x206U, 384U, 2U, 200000U, true));
  EXPECT_EQ(launch.parameters[1], std::string("\0\0\1\0\0\0\0\0", 8));
  EXPECT_EQ(launch.parameters[2], "\3");

  standin::Map map = getMap();
  constexpr int kBFloat = 9, kSwizzle128 = 3;
  EXPECT_EQ(std::tie(map.address, map.type, map.rank, map.swizzle),
            std::tuple(0x10000U, kBFloat, 2, kSwizzle128));
  EXPECT_EQ(map.extents, (std::array<uint64_t, 5>{72, 5}));
  EXPECT_EQ(map.strides, (std::array<uint64_t, 4>{144}));
  EXPECT_EQ(map.box, (std::array<uint32_t, 5>{64, 32}));
}

TEST_F(CudaTest, LimitsGrids) {
  constexpr int64_t kLimit = (int64_t{1} << 31) - 1;
  for (int64_t count :
       {int64_t{-1}, int64_t{0}, int64_t{1}, int64_t{65535}, int64_t{65536},
        kLimit, kLimit + 1, 2 * kLimit + 2, 2 * kLimit + 3})
    EXPECT_EQ(countCtas(count), std::clamp<int64_t>(count, 0, kLimit));
  getLaunch().shape.clusterSize = 4;
  EXPECT_EQ(countCtas(kLimit), kLimit - 3);
}

TEST_F(CudaTest, KeepsPersistentGridsResident) {
  getLaunch().persistent = true;
  EXPECT_EQ(countCtas(5), 5U);
  EXPECT_EQ(countCtas(100000), 8U * 132);
  EXPECT_EQ(countCtas(100000, /*processors=*/10), 8U * 10);
  EXPECT_EQ(countCtas(100000, /*processors=*/1000), 8U * 132);
  getLaunch().shape.clusterSize = 2;
  EXPECT_EQ(countCtas(100000), 128U);
  EXPECT_EQ(countCtas(100000, /*processors=*/1), 2U);
}

TEST_F(CudaTest, EncodesEachTensorMapOnce) {
  Executable executable(CudaDevice::get(0), variant);
  int before = record.encodings;
  for (int pass = 0; pass < 3; ++pass) {
    for (const TensorView &x :
         {makeView(ElementType::BF16, {5, 72}),
          makeView(ElementType::BF16, {6, 72}),
          makeView(ElementType::BF16, {5, 72}, {80, 1}),
          makeView(ElementType::BF16, {5, 72}, {}, 0x20000)}) {
      run(executable, 1, nullptr, x);
      standin::Map map = getMap();
      EXPECT_EQ(std::tie(map.address, map.extents[1], map.strides[0]),
                (std::tuple<uint64_t, uint64_t, uint64_t>(x.address, x.shape[0],
                                                          2 * x.strides[0])));
    }
  }
  EXPECT_EQ(record.encodings - before, 4);
}

TEST_F(CudaTest, MapsAnEmptyTensorToZerosOfItsOwn) {
  run(Executable(CudaDevice::get(0), variant), 1, streams,
      makeView(ElementType::BF16, {5, 0}));
  EXPECT_NE(getMap().address, 0x10000U);
  EXPECT_EQ(getMap().extents, (std::array<uint64_t, 5>{8, 1}));
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 16", streams},
                                             {"fill 16", streams},
                                             {"release", streams}}));
}

TEST_F(CudaTest, OrdersScratchInEachCallsStream) {
  addScratch();
  Executable executable(CudaDevice::get(0), variant);
  for (Stream stream : {&streams[0], &streams[1]}) {
    record.memoryCalls.clear();
    run(executable, 3, stream);
    EXPECT_EQ(record.launches.back().stream, stream);
    // Three rows of five floats, each padded to 32 bytes.
    EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 96", stream},
                                               {"fill 96", stream},
                                               {"release", stream}}));
  }
}

TEST_F(CudaTest, WaitsBeforeFreeingOnAGpuWithoutPools) {
  addScratch();
  run(3, /*device=*/1, streams);
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 96", nullptr},
                                             {"fill 96", streams},
                                             {"synchronize", streams},
                                             {"release", nullptr}}));
}

TEST_F(CudaTest, RefusesImpossibleScratch) {
  addScratch();
  EXPECT_EQ(
      catchError([&] { run(-1); }),
      "<cannot make a scratch tensor of f32[-1, 5]: an extent is negative>");
  EXPECT_EQ(catchError([&] { run(int64_t{1} << 30); }),
            "<cannot make a scratch tensor of f32[1073741824, 5]: it is too "
            "large; keep each extent below 2^30>");
  EXPECT_EQ(
      catchError([&] { run(1 << 28); }),
      "<cannot make a scratch tensor of f32[268435456, 5]: CUDA could not "
      "allocate 8589934592 bytes: out of memory (CUDA_ERROR)>");
}

TEST_F(CudaTest, FreesScratchWhenAnAssertFails) {
  addScratch();
  variant.plan.steps[1] = plan::Assert{kMap, "no"};
  EXPECT_EQ(catchError([&] { run(3); }), "no");
  EXPECT_EQ(record.memoryCalls.back().first, "release");
  EXPECT_TRUE(record.launches.empty());
}

TEST_F(CudaTest, LeavesTheCurrentContextAsItWas) {
  addScratch();
  run(1);
  EXPECT_EQ(getContext(), nullptr);
  cuda::ContextScope other(cuda::getDriver(), CudaDevice::get(1).getContext());
  run(1);
  EXPECT_EQ(record.launches.back().device, 0);
  EXPECT_EQ(getContext(), CudaDevice::get(1).getContext());
}

TEST_F(CudaTest, LendsScratchToAGraphWhileItLives) {
  addScratch();
  const cuda::Driver &driver = cuda::getDriver();
  driver.beginCapture(streams, /*global*/ 0);
  run(3, 0, streams);
  run(2, 0, streams);
  cuda::Handle graph = nullptr, instance = nullptr;
  driver.endCapture(streams, &graph);
  driver.instantiateGraph(&instance, graph, 0);
  driver.destroyGraph(graph);
  EXPECT_EQ(record.launches.size(), 2U);
  for (const auto &[call, stream] : record.memoryCalls)
    EXPECT_TRUE(stream != streams || call.starts_with("fill")) << call;

  run(3);
  EXPECT_EQ(record.allocations.size(), 1U);
  driver.destroyGraphInstance(instance);
  run(3);
  EXPECT_TRUE(record.allocations.empty());
}

TEST_F(CudaTest, ServesManyThreads) {
  addScratch();
  Executable executable(CudaDevice::get(0), variant);
  std::vector<std::jthread> threads;
  for (int64_t rows = 1; rows <= 4; ++rows)
    threads.emplace_back([&, rows] {
      for (int i = 0; i < 500; ++i)
        run(executable, rows, nullptr,
            makeView(ElementType::BF16, {rows, 8 + 8 * i}));
    });
  threads.clear();
  ASSERT_EQ(record.launches.size(), 2000U);
  for (; !record.launches.empty(); record.launches.pop_back())
    ASSERT_EQ(getMap().extents[1], record.launches.back().ctas);
}

TEST_F(CudaTest, FallsBackFromAnotherGpusCubinToPtx) {
  variant.cubin.assign(64, '\0');
  variant.cubin[0] = '\x7f';
  variant.cubin[49] = 80;
  variant.target = "sm_80";
  run(1, /*device=*/1);
  EXPECT_TRUE(record.launches.back().fromCubin);
  run(1, /*device=*/0);
  EXPECT_FALSE(record.launches.back().fromCubin);
  variant.cubin[49] = 0; // as if the driver could not read it
  run(1, /*device=*/1);
  EXPECT_FALSE(record.launches.back().fromCubin);
}

TEST_F(CudaTest, SaysWhyAKernelCannotLoad) {
  getLaunch().shape.sharedBytes = 200000;
  EXPECT_EQ(catchError([&] { run(1, 1); }),
            "error: the kernel needs 200000 bytes of shared memory, but the "
            "stand-in has 166912; use smaller tiles or fewer stages");
  getLaunch().function = "other";
  EXPECT_EQ(
      catchError([&] { run(1); }),
      "error: CUDA could not find the function 'other': refused (CUDA_ERROR)");
  variant.ptx = ".target sm_90a";
  EXPECT_EQ(
      catchError([&] { run(1, 1); }),
      "error: CUDA could not load the kernel on the stand-in, whose target "
      "is sm_80: refused (CUDA_ERROR)\nwrong .target");
  variant.target = "gfx942";
  EXPECT_EQ(CudaDevice::get(0).rateTarget(variant.target), 0);
  EXPECT_EQ(catchError([&] { run(1); }),
            "error: the kernel was compiled for gfx942, which the stand-in "
            "cannot run; compile it for sm_90a");
}

TEST_F(CudaTest, TimesCallsFromAGraph) {
  Executable executable(CudaDevice::get(0), variant);
  std::vector<Enqueue> calls(3, [&](Stream stream) {
    run(executable, 1, stream);
    run(executable, 1, stream);
  });
  std::vector<double> times = timeCalls(CudaDevice::get(0), calls);
  EXPECT_NEAR(times.at(times.size() / 2), 20, 1e-3);
}

} // namespace
