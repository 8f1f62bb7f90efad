/// The part of the CUDA driver's binary interface that tilec uses. The driver
/// is opened on first use, so neither building nor starting tilec needs it.

#ifndef TILEC_RUNTIME_CUDA_DRIVER_H
#define TILEC_RUNTIME_CUDA_DRIVER_H

#include "runtime/plan/Drivers.h"
#include "runtime/support/CudaRelease.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace tilec::cuda {

/// A `CUresult`, which is 0 for success.
using Result = int;
/// A context, module, function, stream, event, graph or memory pool.
using Handle = void *;

// Values of the driver's enumerations.
inline constexpr int kDeviceProcessorCount = 16;
inline constexpr int kDeviceCapabilityMajor = 75;
inline constexpr int kDeviceCapabilityMinor = 76;
inline constexpr int kDeviceMostSharedBytes = 97;
inline constexpr int kDeviceHasMemoryPools = 115;
inline constexpr int kDeviceHasMulticast = 132;
inline constexpr int kFunctionMostDynamicSharedBytes = 8;
inline constexpr int kFunctionAllowsLargeClusters = 14;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogBytes = 6;
inline constexpr int kJitLineInfo = 13;
inline constexpr int kLaunchCooperative = 2;
inline constexpr int kLaunchClusterShape = 4;
inline constexpr int kLaunchOverlapsPrevious = 6;
inline constexpr int kPoolMayAddDependencies = 3;
inline constexpr int kPoolReleaseThreshold = 4;
inline constexpr int kCaptureActive = 1;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr int kResourceProcessors = 1;
inline constexpr int kShareAsFile = 1;
inline constexpr unsigned kHostMemoryMapped = 2;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;
inline constexpr unsigned kUserObjectMove = 1;
inline constexpr unsigned kStreamNonBlocking = 1;

/// A `CUlaunchAttribute`.
struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<unsigned, 16> value{};
};

/// A `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Handle stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// A `CUdevResource` of SMs.
struct ProcessorResource {
  int type = 0;
  std::array<char, 92> internal{};
  unsigned count = 0;
  std::array<char, 44> rest{};
};

/// A `CUmemPoolProps` for unshared memory on one device.
struct PoolProperties {
  int allocationType = 1, handleTypes = 0, locationType = 1, device = 0;
  std::array<uint64_t, 9> reserved{};
};

/// A `CUmemGenericAllocationHandle`: physical memory, or a multicast object.
using Allocation = uint64_t;

/// A `CUmemAllocationProp` for memory on one device that processes can share.
struct AllocationProperties {
  int allocationType = 1, handleTypes = kShareAsFile, locationType = 1,
      device = 0;
  std::array<uint64_t, 2> reserved{};
};

/// A `CUmemAccessDesc` that lets one device read and write.
struct Access {
  int locationType = 1, device = 0, flags = 3;
};

/// A `CUmulticastObjectProp`.
struct MulticastProperties {
  unsigned devices = 0;
  size_t bytes = 0;
  uint64_t handleTypes = kShareAsFile, flags = 0;
};

// clang-format off
/// Each entry point's name here, its symbol, and its parameters. CUDA 12.0 has
/// all of these.
#define TILEC_CUDA_FUNCTIONS(X)                                                \
  X(init, cuInit, unsigned)                                                    \
  X(getVersion, cuDriverGetVersion, int *)                                     \
  X(getErrorName, cuGetErrorName, Result, const char **)                       \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(getDeviceCount, cuDeviceGetCount, int *)                                   \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  X(getDeviceAttribute, cuDeviceGetAttribute, int *, int, int)                 \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, Handle *, int)             \
  X(getCurrentContext, cuCtxGetCurrent, Handle *)                              \
  X(getStreamContext, cuStreamGetCtx, Handle, Handle *)                        \
  X(getContextId, cuCtxGetId, Handle, unsigned long long *)                    \
  X(getContextDevice, cuCtxGetDevice, int *)                                   \
  X(pushContext, cuCtxPushCurrent_v2, Handle)                                  \
  X(popContext, cuCtxPopCurrent_v2, Handle *)                                  \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)             \
  X(loadModule, cuModuleLoadDataEx, Handle *, const void *, unsigned, int *,   \
    void **)                                                                   \
  X(unloadModule, cuModuleUnload, Handle)                                      \
  X(getFunction, cuModuleGetFunction, Handle *, Handle, const char *)          \
  X(setFunctionAttribute, cuFuncSetAttribute, Handle, int, int)                \
  X(getResidentBlocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *,     \
    Handle, int, size_t)                                                       \
  X(getResidentClusters, cuOccupancyMaxActiveClusters, int *, Handle,          \
    const LaunchConfig *)                                                      \
  X(launch, cuLaunchKernelEx, const LaunchConfig *, Handle, void *const *,     \
    void **)                                                                   \
  X(encodeTensorMap, cuTensorMapEncodeTiled, void *, int, uint32_t, uint64_t,  \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    int, int, int, int)                                                        \
  X(createPool, cuMemPoolCreate, Handle *, const PoolProperties *)             \
  X(setPoolAttribute, cuMemPoolSetAttribute, Handle, int, void *)              \
  X(allocateFromPool, cuMemAllocFromPoolAsync, uint64_t *, size_t, Handle,     \
    Handle)                                                                    \
  X(releaseToPool, cuMemFreeAsync, uint64_t, Handle)                           \
  X(allocate, cuMemAlloc_v2, uint64_t *, size_t)                               \
  X(release, cuMemFree_v2, uint64_t)                                           \
  X(fill, cuMemsetD8Async, uint64_t, unsigned char, size_t, Handle)            \
  X(copyToDevice, cuMemcpyHtoD_v2, uint64_t, const void *, size_t)             \
  X(copyToHost, cuMemcpyDtoH_v2, void *, uint64_t, size_t)                     \
  X(copyOnDevice, cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, Handle)    \
  X(getCaptureInfo, cuStreamGetCaptureInfo_v2, Handle, int *, uint64_t *,      \
    Handle *, void *, size_t *)                                                \
  X(createUserObject, cuUserObjectCreate, Handle *, void *, void (*)(void *),  \
    unsigned, unsigned)                                                        \
  X(giveToGraph, cuGraphRetainUserObject, Handle, Handle, unsigned, unsigned)  \
  X(createStream, cuStreamCreate, Handle *, unsigned)                          \
  X(destroyStream, cuStreamDestroy_v2, Handle)                                 \
  X(synchronize, cuStreamSynchronize, Handle)                                  \
  X(beginCapture, cuStreamBeginCapture_v2, Handle, int)                        \
  X(endCapture, cuStreamEndCapture, Handle, Handle *)                          \
  X(instantiateGraph, cuGraphInstantiateWithFlags, Handle *, Handle,           \
    unsigned long long)                                                        \
  X(launchGraph, cuGraphLaunch, Handle, Handle)                                \
  X(destroyGraph, cuGraphDestroy, Handle)                                      \
  X(destroyGraphInstance, cuGraphExecDestroy, Handle)                          \
  X(createEvent, cuEventCreate, Handle *, unsigned)                            \
  X(recordEvent, cuEventRecord, Handle, Handle)                                \
  X(getElapsedTime, cuEventElapsedTime, float *, Handle, Handle)               \
  X(destroyEvent, cuEventDestroy_v2, Handle)                                 \
  X(getDeviceUuid, cuDeviceGetUuid_v2, void *, int)                            \
  X(synchronizeContext, cuCtxSynchronize, void)                                \
  X(allocateOnHost, cuMemHostAlloc, void **, size_t, unsigned)                 \
  X(releaseOnHost, cuMemFreeHost, void *)                                      \
  X(getGranularity, cuMemGetAllocationGranularity, size_t *,                   \
    const AllocationProperties *, int)                                         \
  X(createAllocation, cuMemCreate, Allocation *, size_t,                       \
    const AllocationProperties *, uint64_t)                                    \
  X(releaseAllocation, cuMemRelease, Allocation)                               \
  X(exportAllocation, cuMemExportToShareableHandle, void *, Allocation, int,   \
    uint64_t)                                                                  \
  X(importAllocation, cuMemImportFromShareableHandle, Allocation *, void *,    \
    int)                                                                       \
  X(reserveAddresses, cuMemAddressReserve, uint64_t *, size_t, size_t,         \
    uint64_t, uint64_t)                                                        \
  X(releaseAddresses, cuMemAddressFree, uint64_t, size_t)                      \
  X(map, cuMemMap, uint64_t, size_t, size_t, Allocation, uint64_t)             \
  X(unmap, cuMemUnmap, uint64_t, size_t)                                       \
  X(setAccess, cuMemSetAccess, uint64_t, size_t, const Access *, size_t)

/// These are null before CUDA 12.1.
#define TILEC_CUDA_MULTICAST_FUNCTIONS(X)                                      \
  X(getMulticastGranularity, cuMulticastGetGranularity, size_t *,              \
    const MulticastProperties *, int)                                          \
  X(createMulticast, cuMulticastCreate, Allocation *,                          \
    const MulticastProperties *)                                               \
  X(addToMulticast, cuMulticastAddDevice, Allocation, int)                     \
  X(bindToMulticast, cuMulticastBindMem, Allocation, size_t, Allocation,       \
    size_t, size_t, uint64_t)                                                  \
  X(unbindFromMulticast, cuMulticastUnbind, Allocation, int, size_t, size_t)

/// This is null before CUDA 12.4, which brought green contexts.
#define TILEC_CUDA_GREEN_FUNCTIONS(X)                                          \
  X(getContextResource, cuCtxGetDevResource, Handle, ProcessorResource *, int)
// clang-format on

struct Driver {
#define TILEC_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__) = nullptr;
  TILEC_CUDA_FUNCTIONS(TILEC_DECLARE)
  TILEC_CUDA_MULTICAST_FUNCTIONS(TILEC_DECLARE)
  TILEC_CUDA_GREEN_FUNCTIONS(TILEC_DECLARE)
#undef TILEC_DECLARE

  /// Why there is no GPU to use, or empty. The entry points are then unusable.
  std::string problem, cure;
  /// The machine seems to have no GPU, rather than one that does not work.
  bool isAbsent = false;
  std::optional<CudaRelease> version;
  int deviceCount = 0;

  /// Such as `CUDA 13.0`, or empty if that is not known.
  std::string getName() const {
    return version ? "CUDA " + version->format() : "";
  }

  /// The driver's words for `result`, then its name.
  std::string explain(Result result) const;

  /// Unless `result` is success, throws an `Error` that says that CUDA could
  /// not do `action`.
  void check(Result result, const char *action) const {
    if (result != 0)
      fail(result, action);
  }
  [[noreturn]] void fail(Result result, const std::string &action) const;
};

/// Opens and starts the driver on the first call.
const Driver &getDriver();

/// Makes a context current on this thread, and later restores what was.
class ContextScope {
public:
  ContextScope(const Driver &driver, Handle context) : driver(driver) {
    Handle current = nullptr;
    driver.check(driver.getCurrentContext(&current), "find its context");
    if (current != context) {
      driver.check(driver.pushContext(context), "switch to the tensors' GPU");
      pushed = true;
    }
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    Handle popped = nullptr;
    if (pushed)
      driver.popContext(&popped);
  }

private:
  const Driver &driver;
  bool pushed = false;
};

using SetUpScope = RelaxedCapture<Driver, kCaptureRelaxed>;

} // namespace tilec::cuda

#endif // TILEC_RUNTIME_CUDA_DRIVER_H
