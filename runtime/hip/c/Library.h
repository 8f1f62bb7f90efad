/* The part of HIP's binary interface that tilec uses, for the runtime and for
 * emitted C alike. HIP 6 and 7 have all of it. Its numbers are not CUDA's. */

#ifndef TILEC_RUNTIME_HIP_C_LIBRARY_H
#define TILEC_RUNTIME_HIP_C_LIBRARY_H

#include "runtime/kernel/c/Numbers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */

/* Values of HIP's enumerations. */
enum {
  tcHipNoDevice = 100,
  tcHipInvalidDevice = 101,
  tcHipForbiddenInCapture = 900,
  tcHipDeviceProcessors = 63,
  tcHipDeviceSharedBytes = 74,
  tcHipPointerDevice = 9,
  tcHipPoolReleaseThreshold = 4,
  tcHipAllocationPinned = 1,
  tcHipLocationDevice = 1,
  tcHipCaptureRelaxed = 2,
  tcHipStreamNonBlocking = 1
};

/* What each part of a version counts for. */
enum { tcHipMajor = 10000000, tcHipMinor = 100000 };

/* A hipDeviceProp_tR0600. */
typedef struct __attribute__((aligned(8))) {
  char name[256], between[904];
  /* With its features, as in "gfx942:sramecc+:xnack-". */
  char chip[256];
  char rest[56];
} TcHipProperties;

/* A hipMemPoolProps. */
typedef struct {
  int allocationType, handleTypes, locationType, device;
  uint64_t reserved[9];
} TcHipPoolProperties;

/* clang-format off */
/* Each entry point's name here, its symbol, its result and its parameters. An
 * int that is returned is a hipError_t, which is 0 for success. */
#define TC_HIP_FUNCTIONS(X)                                                    \
  X(getVersion, hipRuntimeGetVersion, int, int *)                              \
  X(getErrorName, hipGetErrorName, const char *, int)                          \
  X(getErrorString, hipGetErrorString, const char *, int)                      \
  X(takeLastError, hipGetLastError, int, void)                                 \
  X(getDeviceCount, hipGetDeviceCount, int, int *)                             \
  X(getCurrentDevice, hipGetDevice, int, int *)                                \
  X(setCurrentDevice, hipSetDevice, int, int)                                  \
  X(getProperties, hipGetDevicePropertiesR0600, int, TcHipProperties *, int)   \
  X(getDeviceAttribute, hipDeviceGetAttribute, int, int *, int, int)           \
  X(getPointerAttribute, hipPointerGetAttribute, int, void *, int, uint64_t)   \
  X(exchangeCaptureMode, hipThreadExchangeStreamCaptureMode, int, int *)       \
  X(loadModule, hipModuleLoadData, int, void **, const void *)                 \
  X(unloadModule, hipModuleUnload, int, void *)                                \
  X(getFunction, hipModuleGetFunction, int, void **, void *, const char *)     \
  X(getResidentBlocks, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,     \
    int, int *, void *, int, size_t)                                           \
  X(launch, hipModuleLaunchKernel, int, void *, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, unsigned, unsigned, void *, void *const *, void **)    \
  X(launchTogether, hipModuleLaunchCooperativeKernel, int, void *, unsigned,   \
    unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,        \
    void *const *)                                                             \
  X(createPool, hipMemPoolCreate, int, void **, const TcHipPoolProperties *)   \
  X(setPoolAttribute, hipMemPoolSetAttribute, int, void *, int, void *)        \
  X(allocateFromPool, hipMallocFromPoolAsync, int, uint64_t *, size_t, void *, \
    void *)                                                                    \
  X(releaseToPool, hipFreeAsync, int, uint64_t, void *)                        \
  X(allocate, hipMalloc, int, uint64_t *, size_t)                              \
  X(release, hipFree, int, uint64_t)                                           \
  X(fill, hipMemsetAsync, int, uint64_t, int, size_t, void *)                  \
  X(copyToDevice, hipMemcpyHtoD, int, uint64_t, const void *, size_t)          \
  X(copyToHost, hipMemcpyDtoH, int, void *, uint64_t, size_t)                  \
  X(copyOnDevice, hipMemcpyDtoDAsync, int, uint64_t, uint64_t, size_t, void *) \
  X(createStream, hipStreamCreateWithFlags, int, void **, unsigned)            \
  X(destroyStream, hipStreamDestroy, int, void *)                              \
  X(synchronize, hipStreamSynchronize, int, void *)                            \
  X(getCaptureStatus, hipStreamIsCapturing, int, void *, int *)                \
  X(beginCapture, hipStreamBeginCapture, int, void *, int)                     \
  X(endCapture, hipStreamEndCapture, int, void *, void **)                     \
  X(instantiateGraph, hipGraphInstantiateWithFlags, int, void **, void *,      \
    unsigned long long)                                                        \
  X(launchGraph, hipGraphLaunch, int, void *, void *)                          \
  X(destroyGraph, hipGraphDestroy, int, void *)                                \
  X(destroyGraphInstance, hipGraphExecDestroy, int, void *)                    \
  X(createEvent, hipEventCreateWithFlags, int, void **, unsigned)              \
  X(recordEvent, hipEventRecord, int, void *, void *)                          \
  X(getElapsedTime, hipEventElapsedTime, int, float *, void *, void *)         \
  X(destroyEvent, hipEventDestroy, int, void *)
/* clang-format on */

#define TC_HIP_DECLARE(name, symbol, Result, ...) Result (*name)(__VA_ARGS__);
typedef struct {
  TC_HIP_FUNCTIONS(TC_HIP_DECLARE)
} TcHip;

/* Null if it is not installed. A copy that is in the process comes first:
 * PyTorch brings its own, and another would not know its memory or streams. */
TC_LOCAL void *tcFindHip(void) {
  const char *names[] = {"libamdhip64.so.7", "libamdhip64.so.6",
                         "libamdhip64.so"};
  const int count = sizeof names / sizeof *names;
  const char *root = getenv("ROCM_PATH");
  void *library = NULL;
  char path[4096];
  for (int i = 0; i < count && !library; ++i)
    library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
  for (int i = 0; i < count && !library; ++i)
    library = dlopen(names[i], RTLD_LAZY);
  for (int i = 0; i < count && !library; ++i) {
    snprintf(path, sizeof path, "%s/lib/%s", root && *root ? root : "/opt/rocm",
             names[i]);
    library = dlopen(path, RTLD_LAZY);
  }
  return library;
}

/* Returns a symbol that `library` lacks, or null. */
TC_LOCAL const char *tcBindHip(void *library, TcHip *hip) {
  const char *missing = NULL;
  void *address;
#define TC_HIP_BIND(name, symbol, ...)                                         \
  address = dlsym(library, #symbol);                                           \
  missing = address || missing ? missing : #symbol;                            \
  memcpy((void *)&hip->name, (void *)&address, sizeof address);
  TC_HIP_FUNCTIONS(TC_HIP_BIND)
  return missing;
}

/* Leaves the features out of `chip`, since our code runs with any of them. */
TC_LOCAL int tcDescribeHipGpu(const TcHip *hip, int device,
                              TcHipProperties *properties) {
  memset(properties, 0, sizeof *properties);
  int result = hip->getProperties(properties, device);
  properties->chip[strcspn(properties->chip, ":")] = 0;
  return result;
}

/* Null if the GPU has no pools. By default every synchronisation would hand the
 * memory back, and the next call would pay to map it again. */
TC_LOCAL void *tcCreateHipPool(const TcHip *hip, int device) {
  TcHipPoolProperties properties = {
      tcHipAllocationPinned, 0, tcHipLocationDevice, device, {0}};
  uint64_t keptBytes = (uint64_t)256 << 20;
  void *pool = NULL;
  if (hip->createPool(&pool, &properties) != 0) {
    hip->takeLastError();
    return NULL;
  }
  hip->setPoolAttribute(pool, tcHipPoolReleaseThreshold, &keptBytes);
  return pool;
}

/* HIP 6 may run a cooperative launch at once, and leave it out of the graph. */
TC_LOCAL int tcMayLaunchTogether(const TcHip *hip, void *stream) {
  int version = 0, status = 0;
  return (hip->getVersion(&version) == 0 && version >= 7 * tcHipMajor) ||
         (hip->getCaptureStatus(stream, &status) == 0 && status == 0);
}

/* A grid must have fewer than 2^32 threads. Kernels stride over their work, so
 * fewer CTAs do all of it. One CTA starts together anyway. */
TC_LOCAL int tcLaunchOnHip(const TcHip *hip, void *function, uint32_t ctas,
                           unsigned threads, unsigned sharedBytes,
                           int isCooperative, void *stream,
                           void *const *parameters) {
  if (ctas > UINT32_MAX / threads)
    ctas = UINT32_MAX / threads;
  if (!isCooperative || ctas == 1)
    return hip->launch(function, ctas, 1, 1, threads, 1, 1, sharedBytes, stream,
                       parameters, NULL);
  if (!tcMayLaunchTogether(hip, stream))
    return tcHipForbiddenInCapture;
  return hip->launchTogether(function, ctas, 1, 1, threads, 1, 1, sharedBytes,
                             stream, parameters);
}

/* NOLINTEND(modernize-*,performance-enum-size) */

#endif /* TILEC_RUNTIME_HIP_C_LIBRARY_H */
