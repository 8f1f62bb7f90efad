// Holds our declarations of HIP to AMD's header, where there is one.

#include "runtime/hip/c/Library.h"

#include <gtest/gtest.h>

#define __HIP_PLATFORM_AMD__ // NOLINT(bugprone-reserved-identifier)
// Leaves out the templates that overload some functions.
#define __HIP_DISABLE_CPP_FUNCTIONS__ // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>

namespace {

template <typename R, typename... Parameters>
std::vector<size_t> getSizes(R (*)(Parameters...)) {
  return {sizeof(R), sizeof(Parameters)...}; // NOLINT(bugprone-sizeof-*)
}

TEST(Declarations, FunctionsTakeWhatAmdsDo) {
  // This one has a template all the same. The cast picks the function.
  using FromPool = hipError_t(void **, size_t, hipMemPool_t, hipStream_t);
  [[maybe_unused]] auto &hipMallocFromPoolAsync =
      *static_cast<FromPool *>(::hipMallocFromPoolAsync);
#define COMPARE(name, symbol, ...)                                             \
  EXPECT_EQ(getSizes(TcHip().name), getSizes(decltype(&(symbol)){})) << #symbol;
  TC_HIP_FUNCTIONS(COMPARE)
}

TEST(Declarations, ConstantsAreAmds) {
  for (auto [ours, theirs] : std::initializer_list<std::pair<int, int>>{
           {0, hipSuccess},
           {0, hipStreamCaptureStatusNone},
           {0, hipMemHandleTypeNone},
           {0, hipEventDefault},
           {tcHipForbiddenInCapture, hipErrorStreamCaptureUnsupported},
           {HIP_VERSION_MAJOR * tcHipMajor + HIP_VERSION_MINOR * tcHipMinor,
            HIP_VERSION - HIP_VERSION_PATCH},
           {tcHipNoDevice, hipErrorNoDevice},
           {tcHipInvalidDevice, hipErrorInvalidDevice},
           {tcHipDeviceProcessors, hipDeviceAttributeMultiprocessorCount},
           {tcHipDeviceSharedBytes, hipDeviceAttributeMaxSharedMemoryPerBlock},
           {tcHipPointerDevice, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
           {tcHipPoolReleaseThreshold, hipMemPoolAttrReleaseThreshold},
           {tcHipAllocationPinned, hipMemAllocationTypePinned},
           {tcHipLocationDevice, hipMemLocationTypeDevice},
           {tcHipCaptureRelaxed, hipStreamCaptureModeRelaxed},
           {tcHipStreamNonBlocking, hipStreamNonBlocking}})
    EXPECT_EQ(ours, theirs);
}

TEST(Declarations, StructsAreLaidOutAsAmds) {
  EXPECT_EQ(sizeof(TcHipProperties), sizeof(hipDeviceProp_tR0600));
  EXPECT_EQ(alignof(TcHipProperties), alignof(hipDeviceProp_tR0600));
  EXPECT_EQ(offsetof(TcHipProperties, name),
            offsetof(hipDeviceProp_tR0600, name));
  EXPECT_EQ(offsetof(TcHipProperties, chip),
            offsetof(hipDeviceProp_tR0600, gcnArchName));
  EXPECT_EQ(sizeof(TcHipPoolProperties), sizeof(hipMemPoolProps));
  EXPECT_EQ(offsetof(TcHipPoolProperties, allocationType),
            offsetof(hipMemPoolProps, allocType));
  EXPECT_EQ(offsetof(TcHipPoolProperties, locationType),
            offsetof(hipMemPoolProps, location.type));
  EXPECT_EQ(offsetof(TcHipPoolProperties, device),
            offsetof(hipMemPoolProps, location.id));
}

} // namespace
