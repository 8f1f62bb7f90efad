// Holds our declarations of the driver to NVIDIA's header, where there is one.

#include "runtime/cuda/Driver.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <gtest/gtest.h>

#if CUDA_VERSION >= 13000
// Drivers still have it, but the header keeps only its type.
std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030>
    cuStreamGetCaptureInfo_v2;
#endif

namespace {

using namespace tilec::cuda;

template <typename R, typename... Parameters>
std::vector<size_t> getSizes(R (*)(Parameters...)) {
  return {sizeof(R), sizeof(Parameters)...}; // NOLINT(bugprone-sizeof-*)
}

TEST(Declarations, FunctionsTakeWhatNvidiasDo) {
#define COMPARE(name, symbol, ...)                                             \
  EXPECT_EQ(getSizes(Driver().name), getSizes(decltype(&(symbol)){}))          \
      << #symbol;
  TILEC_CUDA_FUNCTIONS(COMPARE)
  TILEC_CUDA_MULTICAST_FUNCTIONS(COMPARE)
  TILEC_CUDA_GREEN_FUNCTIONS(COMPARE)
}

TEST(Declarations, ConstantsAreNvidias) {
  for (auto [ours, theirs] : std::initializer_list<std::pair<int, int>>{
           {kDeviceProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
           {kDeviceCapabilityMajor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
           {kDeviceCapabilityMinor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
           {kDeviceMostSharedBytes,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
           {kDeviceHasMemoryPools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
           {kDeviceHasMulticast, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED},
           {kShareAsFile, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR},
           {kHostMemoryMapped, CU_MEMHOSTALLOC_DEVICEMAP},
           {AllocationProperties().allocationType,
            CU_MEM_ALLOCATION_TYPE_PINNED},
           {AllocationProperties().locationType, CU_MEM_LOCATION_TYPE_DEVICE},
           {Access().locationType, CU_MEM_LOCATION_TYPE_DEVICE},
           {Access().flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
           {kFunctionMostDynamicSharedBytes,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
           {kFunctionAllowsLargeClusters,
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED},
           {kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER},
           {kJitErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
           {kJitLineInfo, CU_JIT_GENERATE_LINE_INFO},
           {kResourceProcessors, CU_DEV_RESOURCE_TYPE_SM},
           {kLaunchCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
           {kLaunchClusterShape, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
           {kLaunchOverlapsPrevious,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
           {kPoolReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD},
           {kCaptureActive, CU_STREAM_CAPTURE_STATUS_ACTIVE},
           {kUserObjectNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC},
           {kUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE},
           {kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED},
           {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
           {PoolProperties().allocationType, CU_MEM_ALLOCATION_TYPE_PINNED},
           {PoolProperties().handleTypes, CU_MEM_HANDLE_TYPE_NONE},
           {PoolProperties().locationType, CU_MEM_LOCATION_TYPE_DEVICE}})
    EXPECT_EQ(ours, theirs);
}

TEST(Declarations, StructuresAreLaidOutAsNvidias) {
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value),
            offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, sharedBytes),
            offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes),
            offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attributeCount),
            offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(sizeof(ProcessorResource), sizeof(CUdevResource));
  EXPECT_EQ(offsetof(ProcessorResource, count),
            offsetof(CUdevResource, sm.smCount));
  EXPECT_EQ(sizeof(PoolProperties), sizeof(CUmemPoolProps));
  EXPECT_EQ(offsetof(PoolProperties, locationType),
            offsetof(CUmemPoolProps, location.type));
  EXPECT_EQ(offsetof(PoolProperties, device),
            offsetof(CUmemPoolProps, location.id));
  EXPECT_EQ(sizeof(AllocationProperties), sizeof(CUmemAllocationProp));
  EXPECT_EQ(offsetof(AllocationProperties, device),
            offsetof(CUmemAllocationProp, location.id));
  EXPECT_EQ(sizeof(Access), sizeof(CUmemAccessDesc));
  EXPECT_EQ(offsetof(Access, flags), offsetof(CUmemAccessDesc, flags));
  EXPECT_EQ(sizeof(MulticastProperties), sizeof(CUmulticastObjectProp));
  EXPECT_EQ(offsetof(MulticastProperties, handleTypes),
            offsetof(CUmulticastObjectProp, handleTypes));
}

} // namespace
