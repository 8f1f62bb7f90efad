// Launch plans on the HIP device, over a stand-in for HIP.

#include "runtime/hip/HipDevice.h"
#include "runtime/plan/Timing.h"
#include "test/unit/hip/Fixture.h"

namespace {

using namespace tilec;
using namespace tilec::test;
using hip::HipDevice;

class HipDeviceTest : public HipTest {
protected:
  void run(const Executable &executable, int64_t count, Stream into) const {
    Binder binder(signature);
    Call call;
    call.bind(binder, {{{"x", makeView(ElementType::F32, {count})}}});
    call.complete();
    executable.run(call, into);
  }

  standin::hip::Launch run(int64_t count, int device = 0) const {
    run(Executable(HipDevice::get(device), variant), count, stream);
    return record.launches.back();
  }

  std::string refuse(int64_t count = 1) const {
    return catchError([&] { run(count); });
  }
};

TEST_F(HipDeviceTest, DescribesEachGpu) {
  EXPECT_EQ(HipDevice::get(0).getTarget(), "gfx942");
  EXPECT_EQ(HipDevice::get(0).getDriverName(), "HIP 7.1");
  HipDevice &gpu = HipDevice::get(1);
  EXPECT_EQ(gpu.getName(), "stand-in MI355X");
  EXPECT_EQ(gpu.getProcessors(), standin::hip::kProcessors);
  EXPECT_EQ(gpu.getMostSharedBytes(), 160U << 10);
  EXPECT_GT(gpu.rateTarget("gfx950"), 0);
  EXPECT_EQ(gpu.rateTarget("gfx942"), 0);
  EXPECT_EQ(gpu.rateTarget("sm_80"), 0);
}

TEST_F(HipDeviceTest, RefusesOtherGpus) {
  EXPECT_EQ(catchError([] { HipDevice::get(2); }),
            "error: the AMD GPU is gfx1100, and of AMD's chips tilec has "
            "code only for gfx942 (MI300) and gfx950 (MI350)");
  EXPECT_EQ(catchError([] { HipDevice::get(3); }),
            "error: there is no GPU 3; HIP finds 3");
}

TEST_F(HipDeviceTest, LaunchesOnItsOwnGpu) {
  aimAt("gfx950");
  getLaunch().shape.sharedBytes = 100'000;
  standin::hip::Launch launch = run(7, 1);
  EXPECT_EQ(std::tie(launch.device, launch.function, launch.ctas,
                     launch.threads, launch.sharedBytes, launch.stream),
            std::tuple(1, "work", 7U, 256U, 100'000U, stream));
  EXPECT_EQ(launch.firstParameter, makeView(ElementType::F32, {7}).address);
}

TEST_F(HipDeviceTest, KeepsAGridBelow4BillionThreads) {
  EXPECT_EQ(run((1 << 24) - 1).ctas, (1U << 24) - 1);
  EXPECT_EQ(run(1 << 24).ctas, (1U << 24) - 1);
  EXPECT_EQ(run(int64_t{1} << 40).ctas, (1U << 24) - 1);
}

TEST_F(HipDeviceTest, StartsCtasThatWaitTogether) {
  getLaunch().persistent = getLaunch().shape.isCooperative = true;
  getLaunch().shape.sharedBytes = 32 << 10;
  standin::hip::Launch launch = run(1000);
  EXPECT_TRUE(launch.isCooperative);
  EXPECT_EQ(launch.ctas, 2 * standin::hip::kProcessors);
  EXPECT_FALSE(run(1).isCooperative);
  getLaunch().persistent = false;
  EXPECT_EQ(refuse(1000),
            "error: HIP could not launch the kernel: refused (hipError)");
}

TEST_F(HipDeviceTest, OrdersScratchInTheStreamIfItHasAPool) {
  addScratch();
  run(8);
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 32", stream},
                                             {"fill 32", stream},
                                             {"release", stream}}));
  record.memoryCalls.clear();
  aimAt("gfx950");
  run(8, 1);
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 32", nullptr},
                                             {"fill 32", stream},
                                             {"release", nullptr}}));
  aimAt("gfx942");
  EXPECT_EQ(refuse(1 << 29),
            "<cannot make a scratch tensor of f32[536870912]: HIP could not "
            "allocate 2147483648 bytes: out of memory (hipError)>");
}

TEST_F(HipDeviceTest, CopiesInEachDirection) {
  HipDevice &gpu = HipDevice::get(1);
  std::array<int, 2> sent{3, 4}, received{};
  uint64_t from = gpu.allocate(8, nullptr), to = gpu.allocate(8, nullptr);
  EXPECT_EQ(record.allocations.at(to).first, 1);
  gpu.write(from, std::as_bytes(std::span(sent)));
  gpu.copy(to, from, 8, stream);
  gpu.read(to, std::as_writable_bytes(std::span(received)));
  EXPECT_EQ(received, sent);
  gpu.release(from, nullptr);
  gpu.release(to, nullptr);
}

TEST_F(HipDeviceTest, MayFirstRunInACapture) {
  HipDevice &gpu = HipDevice::get(0);
  addScratch();
  EXPECT_FALSE(gpu.isCapturing(stream));
  driver.beginCapture(stream, /*global*/ 0);
  EXPECT_TRUE(gpu.isCapturing(stream));
  EXPECT_TRUE(gpu.isCapturing(nullptr));
  EXPECT_EQ(run(3).ctas, 3U);
  {
    std::shared_ptr<void> spared = gpu.spareCaptures();
    gpu.synchronize(&gpu);
  }
  void *graph = nullptr;
  driver.endCapture(stream, &graph);
  driver.destroyGraph(graph);
}

TEST_F(HipDeviceTest, CapturesCtasThatWaitOnlyFromHip7) {
  getLaunch().shape.isCooperative = true;
  driver.beginCapture(stream, tcHipCaptureRelaxed);
  EXPECT_TRUE(run(2).isCooperative);
  int version = std::exchange(record.version, 60342134);
  EXPECT_EQ(refuse(2),
            "error: HIP could not launch the kernel: refused (hipError)");
  void *graph = nullptr;
  driver.endCapture(stream, &graph);
  driver.destroyGraph(graph);
  EXPECT_EQ(run(3).ctas, 3U);
  record.version = version;
}

TEST_F(HipDeviceTest, SaysWhyItCannotLoad) {
  getLaunch().shape.sharedBytes = 100'000;
  EXPECT_EQ(refuse(), "error: the kernel needs 100000 bytes of shared memory, "
                      "but the stand-in MI300X has 65536; use smaller tiles or "
                      "fewer stages");
  getLaunch().shape = {.threads = 64, .clusterSize = 2};
  EXPECT_EQ(refuse(), "error: the stand-in MI300X has no clusters");
  EXPECT_EQ(catchError([] { HipDevice::get(0).encode({}); }),
            "error: the stand-in MI300X has no tensor maps");
  getLaunch().function = "absent";
  EXPECT_EQ(refuse(), "error: HIP could not find the function 'absent': "
                      "refused (hipError)");
  variant.cubin = "nonsense";
  EXPECT_EQ(refuse(), "error: HIP could not load the kernel on the stand-in "
                      "MI300X: refused (hipError)");
  variant.cubin = "";
  EXPECT_EQ(refuse(), "error: code for gfx942 must be linked by LLVM's ld.lld, "
                      "and none was found; run 'tilec doctor'");
  aimAt("gfx950");
  EXPECT_EQ(refuse(), "error: the kernel was compiled for gfx950, which the "
                      "stand-in MI300X cannot run; compile it for gfx942");
}

TEST_F(HipDeviceTest, TimesCallsFromAGraph) {
  aimAt("gfx950");
  Executable executable(HipDevice::get(1), variant);
  std::vector<Enqueue> calls(3, [&](Stream into) {
    run(executable, 1, into);
    run(executable, 1, into);
  });
  std::vector<double> times = timeCalls(HipDevice::get(1), calls);
  EXPECT_NEAR(times.at(times.size() / 2), 20, 1e-3);
}

} // namespace
