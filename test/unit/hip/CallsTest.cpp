// ROCm's tensors through the C interface, with kernels from a .tilebin.

#include "runtime/store/Artifact.h"
#include "test/unit/hip/Fixture.h"
#include "tilec/Distributed.h"

#include <bit>

namespace {

using namespace tilec;
using namespace tilec::test;

constexpr DLDevice kCpu{kDLCPU, 0}, kFirstGpu{kDLROCM, 0},
    kSecondGpu{kDLROCM, 1};

class HipCallsTest : public HipTest {
protected:
  /// Each variant's function has the name of its target.
  Kernel compile(std::initializer_list<const char *> targets) {
    CompiledKernel kernel{signature, {}};
    for (const char *target : targets) {
      aimAt(target);
      getLaunch().function = target;
      kernel.variants.push_back(variant);
    }
    return Kernel::compile(writeArtifact({kernel}));
  }

  DLTensor view(DLDevice device) {
    return {&extent, device, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0};
  }

  int64_t extent = 2;
};

TEST_F(HipCallsTest, EachGpuTakesItsOwnVariant) {
  Kernel kernel = compile({"sm_80", "gfx950", "gfx942"});
  kernel({view(kFirstGpu)}, stream);
  EXPECT_EQ(record.launches.back().function, "gfx942");
  EXPECT_EQ(record.launches.back().stream, stream);
  kernel({view(kSecondGpu)});
  EXPECT_EQ(record.launches.back().function, "gfx950");
  EXPECT_EQ(record.launches.back().device, 1);
  EXPECT_EQ(catchError([&] { compile({"sm_80"})({view(kFirstGpu)}); }),
            "error: the kernel was compiled for sm_80, which the stand-in "
            "MI300X cannot run; compile it for gfx942");
}

TEST_F(HipCallsTest, TheCallerGivesOutputsAndScratch) {
  signature.parameters.insert(
      signature.parameters.begin() + 1,
      declare(Parameter::Kind::Out, "y", ElementType::F32, {name("N")}));
  variant.specialization.tensors["y"] = {.alignment = 4};
  variant.plan.inputs.back().parameter = 2;
  addScratch();
  struct Asked {
    DLTensor output;
    int scratchDevice;
  } asked{view(kCpu), -1};
  TilecCallOptions options{};
  options.context = &asked;
  options.allocate = [](void *context, size_t, const DLTensor *wanted) {
    DLTensor &output = static_cast<Asked *>(context)->output = *wanted;
    output.data = context;
    return &std::as_const(output);
  };
  options.allocateScratch = [](void *context, size_t bytes, int32_t device,
                               void *) {
    static_cast<Asked *>(context)->scratchDevice = device;
    uint64_t address = 0;
    hip::getDriver().allocate(&address, 100 * bytes);
    return std::bit_cast<void *>(address);
  };
  options.releaseScratch = [](void *, void *memory) {
    hip::getDriver().release(std::bit_cast<uint64_t>(memory));
  };
  compile({"gfx950"}).callWith({view(kSecondGpu)}, options);
  EXPECT_EQ(asked.output.device.device_type, kDLROCM);
  EXPECT_EQ(asked.output.device.device_id, 1);
  EXPECT_EQ(asked.scratchDevice, 1);
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"allocate 1600", nullptr},
                                             {"fill 16", nullptr},
                                             {"release", nullptr}}));
}

TEST_F(HipCallsTest, TensorsMustShareAMaker) {
  signature.parameters.insert(
      signature.parameters.begin() + 1,
      declare(Parameter::Kind::Tensor, "y", ElementType::F32, {name("N")}));
  variant.specialization.tensors["y"] = {.alignment = 4};
  variant.plan.inputs.back().parameter = 2;
  auto mix = [&, kernel = compile({"gfx942"})](DLDevice other) {
    return catchError([&] { kernel({view(kFirstGpu), view(other)}); });
  };
  EXPECT_EQ(mix({kDLCUDA, 0}), "<source>: error: 'y' is on NVIDIA's GPU 0, but "
                               "'x' is on AMD's GPU 0");
  EXPECT_EQ(mix({kDLROCMHost, 0}),
            "<source>: error: 'y' is on the CPU, but 'x' is on GPU 0");
}

TEST_F(HipCallsTest, RefusesRanks) {
  constexpr const char *kRefusal = "error: kernels for several GPUs do not run "
                                   "on AMD's; use one GPU for each call";
  EXPECT_EQ(catchError([] { Ranks({.device = kFirstGpu, .world = 2}); }),
            kRefusal);
  Ranks alone({.device = kCpu, .world = 1});
  alone.connect({&alone.getHandle(), 1});
  EXPECT_EQ(
      catchError([&] { alone.call(compile({"gfx942"}), {view(kFirstGpu)}); }),
      kRefusal);
}

TEST_F(HipCallsTest, WaitsForAStream) {
  EXPECT_EQ(tilecSynchronize(kCpu, nullptr), TILEC_OK);
  EXPECT_EQ(tilecSynchronize(kSecondGpu, stream), TILEC_OK);
  EXPECT_EQ(record.memoryCalls, (MemoryCalls{{"synchronize", stream}}));
  EXPECT_EQ(tilecSynchronize({kDLMetal, 0}, nullptr), TILEC_VALUE_ERROR);
  EXPECT_STREQ(
      tilecGetError(),
      "error: the device is neither the CPU nor a GPU that tilec supports");
}

} // namespace
