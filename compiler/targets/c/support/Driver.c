/* The CUDA driver, which the first call opens, and the steps that use it. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { tcMostGpus = 64 };

typedef struct {
  int id, padding;
  unsigned value[16];
} TcAttribute;

typedef struct {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  const TcAttribute *attributes;
  unsigned attributeCount;
} TcConfig;

typedef struct {
  int allocationType, handleTypes, locationType, device;
  uint64_t reserved[9];
} TcPoolProperties;

/* clang-format off */
#define TC_FUNCTIONS(X)                                                        \
  X(cuInit, unsigned)                                                          \
  X(cuGetErrorName, int, const char **)                                        \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuPointerGetAttribute, void *, int, uint64_t)                              \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, void **, int)                                    \
  X(cuCtxGetDevice, int *)                                                     \
  X(cuCtxPushCurrent_v2, void *)                                               \
  X(cuCtxPopCurrent_v2, void **)                                               \
  X(cuThreadExchangeStreamCaptureMode, int *)                                  \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)       \
  X(cuModuleGetFunction, void **, void *, const char *)                        \
  X(cuFuncSetAttribute, void *, int, int)                                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)   \
  X(cuOccupancyMaxActiveClusters, int *, void *, const TcConfig *)             \
  X(cuLaunchKernelEx, const TcConfig *, void *, void **, void **)              \
  X(cuTensorMapEncodeTiled, void *, int, uint32_t, uint64_t, const uint64_t *, \
    const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)  \
  X(cuMemPoolCreate, void **, const TcPoolProperties *)                        \
  X(cuMemPoolSetAttribute, void *, int, void *)                                \
  X(cuMemAllocFromPoolAsync, uint64_t *, size_t, void *, void *)               \
  X(cuMemFreeAsync, uint64_t, void *)                                          \
  X(cuMemAlloc_v2, uint64_t *, size_t)                                         \
  X(cuMemFree_v2, uint64_t)                                                    \
  X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                  \
  X(cuStreamSynchronize, void *)
/* clang-format on */

#define TC_DECLARE(name, ...) int (*name)(__VA_ARGS__);
static struct {
  TC_FUNCTIONS(TC_DECLARE)
  const char *problem;
  int started;
} tcDriver;

/* Values of the driver's enumerations. */
enum {
  tcPointerDevice = 9,
  tcDeviceProcessors = 16,
  tcFunctionSharedBytes = 8,
  tcFunctionLargeClusters = 14,
  tcLaunchClusterShape = 4,
  tcLaunchOverlapsPrevious = 6,
  tcPoolReleaseThreshold = 4,
  tcCaptureRelaxed = 2
};

/* Guards the making of all that is below, which is then kept for good. */
static pthread_mutex_t tcMaking = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
  void *context, *pool;
  int processors;
} TcGpu;
static TcGpu tcGpus[tcMostGpus];

typedef struct {
  const char *target, *ptx, *cubin;
  void *handles[tcMostGpus];
} TcModule;

typedef struct {
  TcModule *module;
  const char *name;
  unsigned threads, clusterSize, sharedBytes;
  int overlapsPrevious, persistent;
  void *handles[tcMostGpus];
  int64_t mostClusters[tcMostGpus];
} TcFunction;

typedef struct {
  int device;
  TcGpu *gpu;
  void *stream;
  uint64_t *allocations;
  size_t allocationCount;
} TcCall;

TC_LOCAL const char *tcCheck(int result, const char *action) {
  const char *name = "", *text = "unknown error";
  if (result == 0)
    return NULL;
  if (tcDriver.cuGetErrorName(result, &name) != 0 ||
      tcDriver.cuGetErrorString(result, &text) != 0)
    return tcFail("error: CUDA could not %s: error %d", action, result);
  return tcFail("error: CUDA could not %s: %s (%s)", action, text, name);
}

static void tcOpenDriver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), *symbol;
  if (!library) {
    tcDriver.problem = "(libcuda.so.1) is not installed";
    return;
  }
#define TC_FIND(name, ...)                                                     \
  if (!(symbol = dlsym(library, #name)))                                       \
    tcDriver.problem = "is older than CUDA 12, and lacks " #name;              \
  memcpy(&tcDriver.name, &symbol, sizeof symbol);
  TC_FUNCTIONS(TC_FIND)
  if (!tcDriver.problem)
    tcDriver.started = tcDriver.cuInit(0);
}

/* The GPU that has the tensors. Without any, the current one or the first. */
TC_LOCAL const char *tcFindDevice(const TcValue *values, int count,
                                  int *device) {
  const TcValue *first = NULL;
  for (const TcValue *tensor = values; tensor != values + count; ++tensor) {
    int found = -1;
    if (!tensor->isTensor || tensor->isEmpty)
      continue;
    if (tcDriver.cuPointerGetAttribute(&found, tcPointerDevice, tensor->bits) ||
        found < 0)
      return tcFail("error: '%s' is not in the memory of a GPU", tensor->name);
    if (first && found != *device)
      return tcFail("error: '%s' is on GPU %d, but '%s' is on GPU %d",
                    tensor->name, found, first->name, *device);
    first = first ? first : tensor;
    *device = found;
  }
  if (!first && tcDriver.cuCtxGetDevice(device) != 0)
    *device = 0;
  return *device < tcMostGpus
             ? NULL
             : tcFail("error: GPU %d is past the limit of %d GPUs", *device,
                      (int)tcMostGpus);
}

TC_LOCAL const char *tcOpenGpu(TcGpu *gpu, int device) {
  void *context = NULL;
  TcPoolProperties properties = {1, 0, 1, device, {0}};
  uint64_t keptBytes = (uint64_t)256 << 20;
  if (gpu->context)
    return NULL;
  TC_TRY(tcCheck(tcDriver.cuDeviceGetAttribute(&gpu->processors,
                                               tcDeviceProcessors, device),
                 "describe the GPU"));
  TC_TRY(tcCheck(tcDriver.cuDevicePrimaryCtxRetain(&context, device),
                 "make a context on the GPU"));
  tcDriver.cuCtxPushCurrent_v2(context);
  if (tcDriver.cuMemPoolCreate(&gpu->pool, &properties) == 0)
    tcDriver.cuMemPoolSetAttribute(gpu->pool, tcPoolReleaseThreshold,
                                   &keptBytes);
  else
    gpu->pool = NULL;
  tcDriver.cuCtxPopCurrent_v2(&context);
  __atomic_store_n(&gpu->context, context, __ATOMIC_RELEASE);
  return NULL;
}

/* Runs a variant's `plan` on the tensors' GPU, and leaves the thread as it was.
 */
TC_LOCAL const char *tcRun(const char *(*plan)(TcCall *, const TcValue *),
                           const TcValue *values, int count, void *stream) {
  static pthread_once_t opened = PTHREAD_ONCE_INIT;
  TcCall call = {0, NULL, stream, NULL, 0};
  const char *error = NULL;
  void *popped;
  pthread_once(&opened, tcOpenDriver);
  if (tcDriver.problem)
    return tcFail("error: there is no GPU to use: NVIDIA's driver %s",
                  tcDriver.problem);
  TC_TRY(tcCheck(tcDriver.started, "start"));
  TC_TRY(tcFindDevice(values, count, &call.device));
  call.gpu = &tcGpus[call.device];

  /* Otherwise, setting things up would spoil any capture that is under way. */
  int mode = tcCaptureRelaxed;
  tcDriver.cuThreadExchangeStreamCaptureMode(&mode);
  if (!__atomic_load_n(&call.gpu->context, __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&tcMaking);
    error = tcOpenGpu(call.gpu, call.device);
    pthread_mutex_unlock(&tcMaking);
  }
  if (!error)
    error = tcCheck(tcDriver.cuCtxPushCurrent_v2(call.gpu->context),
                    "switch to the tensors' GPU");
  if (!error) {
    error = plan(&call, values);
    if (call.allocationCount > 0 && !call.gpu->pool)
      tcDriver.cuStreamSynchronize(stream);
    while (call.allocationCount > 0) {
      uint64_t address = call.allocations[--call.allocationCount];
      int result = call.gpu->pool ? tcDriver.cuMemFreeAsync(address, stream)
                                  : tcDriver.cuMemFree_v2(address);
      error = error ? error : tcCheck(result, "free memory");
    }
    free(call.allocations);
    tcDriver.cuCtxPopCurrent_v2(&popped);
  }
  tcDriver.cuThreadExchangeStreamCaptureMode(&mode);
  return error;
}

/* The memory lasts until the call ends. */
TC_LOCAL const char *tcAllocate(TcCall *call, size_t bytes, int zeroed,
                                uint64_t *address) {
  void *pool = call->gpu->pool;
  uint64_t *grown = (uint64_t *)realloc(
      call->allocations, (call->allocationCount + 1) * sizeof *grown);
  if (!grown)
    return "error: out of memory";
  call->allocations = grown;
  TC_TRY(tcCheck(pool ? tcDriver.cuMemAllocFromPoolAsync(address, bytes, pool,
                                                         call->stream)
                      : tcDriver.cuMemAlloc_v2(address, bytes),
                 "allocate memory"));
  grown[call->allocationCount++] = *address;
  return zeroed ? tcCheck(tcDriver.cuMemsetD8Async(*address, 0, bytes,
                                                   call->stream),
                          "clear memory")
                : NULL;
}

/* `tensor` has its rank, shape and size of element. Returns just the reason. */
TC_LOCAL const char *tcMakeScratch(TcCall *call, TcValue *tensor,
                                   int64_t alignment, int zeroed,
                                   int mappable) {
  for (int dim = 0; dim < tensor->rank; ++dim) {
    if (tensor->shape[dim] < 0)
      return "an extent is negative";
    tensor->isEmpty |= tensor->shape[dim] == 0;
  }
  int64_t bytes = tcMakeRowMajor(tensor, alignment);
  if (bytes >= 0 && mappable)
    tcDeriveFacts(tensor);
  if (bytes < 0 || tensor->mappable < mappable)
    return "it is too large; keep each extent below 2^30";
  const char *error =
      bytes ? tcAllocate(call, (size_t)bytes, zeroed, &tensor->bits) : NULL;
  return error ? error + strlen("error: ") : NULL;
}

/* Innermost dimension first, with strides in bytes. */
typedef struct {
  int dataType, swizzle;
  uint32_t elementBytes, rank, box[5];
  uint64_t address, extents[5], strides[5];
} TcTensorMap;

TC_LOCAL const char *tcEncode(TcCall *call, TcTensorMap *map,
                              uint64_t *registers) {
  static const uint32_t everyElement[5] = {1, 1, 1, 1, 1};
  enum { rowBytes = 16, noInterleave = 0, promote128Bytes = 2, fillZeros = 0 };
  uint64_t encoded[16] __attribute__((aligned(128)));
  int isEmpty = 0;
  for (uint32_t dim = 0; dim < map->rank; ++dim)
    isEmpty |= (int64_t)map->extents[dim] < 1;
  if (isEmpty) {
    /* No map can be empty, so this one gets a row of zeros to itself. */
    TC_TRY(tcAllocate(call, rowBytes, 1, &map->address));
    for (uint32_t dim = 0; dim < map->rank; ++dim) {
      map->extents[dim] = dim == 0 ? rowBytes / map->elementBytes : 1;
      map->strides[dim] = rowBytes;
    }
  }
  TC_TRY(tcCheck(tcDriver.cuTensorMapEncodeTiled(
                     encoded, map->dataType, map->rank, map->address,
                     map->extents, map->strides + 1, map->box, everyElement,
                     noInterleave, map->swizzle, promote128Bytes, fillZeros),
                 "encode a tensor map"));
  memcpy(registers, encoded, sizeof encoded);
  return NULL;
}

/* The cluster comes first, since the occupancy query takes only that. */
TC_LOCAL TcConfig tcConfigure(const TcFunction *function, int64_t clusters,
                              void *stream, TcAttribute *attributes) {
  TcConfig config = {{(unsigned)clusters * function->clusterSize, 1, 1},
                     {function->threads, 1, 1},
                     function->sharedBytes,
                     stream,
                     attributes,
                     0};
  TcAttribute cluster = {
      tcLaunchClusterShape, 0, {function->clusterSize, 1, 1}};
  TcAttribute overlap = {tcLaunchOverlapsPrevious, 0, {1}};
  if (function->clusterSize > 1)
    attributes[config.attributeCount++] = cluster;
  if (function->overlapsPrevious)
    attributes[config.attributeCount++] = overlap;
  return config;
}

TC_LOCAL const char *tcLoadModule(TcModule *module, int device) {
  void *handle = module->handles[device];
  /* A cubin may be for another GPU, or from a ptxas newer than the driver. */
  if (!handle &&
      tcDriver.cuModuleLoadDataEx(&handle, module->cubin, 0, NULL, NULL) != 0) {
    const char *error = tcCheck(
        tcDriver.cuModuleLoadDataEx(&handle, module->ptx, 0, NULL, NULL),
        "load the kernel");
    if (error)
      return tcFail("%s; it was compiled for %s", error, module->target);
  }
  module->handles[device] = handle;
  return NULL;
}

TC_LOCAL const char *tcLoadFunction(TcFunction *function, const TcCall *call) {
  void *handle = NULL;
  int device = call->device, resident = 0;
  if (function->handles[device])
    return NULL;
  TC_TRY(tcLoadModule(function->module, device));
  TC_TRY(tcCheck(tcDriver.cuModuleGetFunction(&handle,
                                              function->module->handles[device],
                                              function->name),
                 "find the kernel's function"));
  TC_TRY(tcCheck(tcDriver.cuFuncSetAttribute(handle, tcFunctionSharedBytes,
                                             (int)function->sharedBytes),
                 "reserve a kernel's shared memory"));
  if (function->clusterSize > 8)
    TC_TRY(
        tcCheck(tcDriver.cuFuncSetAttribute(handle, tcFunctionLargeClusters, 1),
                "allow a cluster of over 8 CTAs"));
  if (!function->persistent) {
    resident = INT32_MAX / (int)function->clusterSize;
  } else if (function->clusterSize == 1) {
    TC_TRY(tcCheck(
        tcDriver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &resident, handle, (int)function->threads, function->sharedBytes),
        "tell how many CTAs fit"));
    resident *= call->gpu->processors;
  } else {
    TcAttribute attributes[2];
    TcConfig config =
        tcConfigure(function, call->gpu->processors, NULL, attributes);
    config.attributeCount = 1;
    TC_TRY(tcCheck(
        tcDriver.cuOccupancyMaxActiveClusters(&resident, handle, &config),
        "tell how many clusters fit"));
  }
  function->mostClusters[device] = resident > 1 ? resident : 1;
  __atomic_store_n(&function->handles[device], handle, __ATOMIC_RELEASE);
  return NULL;
}

TC_LOCAL const char *tcLaunch(const TcCall *call, TcFunction *function,
                              int64_t clusters, void **parameters) {
  int device = call->device;
  if (clusters < 1)
    return NULL;
  if (!__atomic_load_n(&function->handles[device], __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&tcMaking);
    const char *error = tcLoadFunction(function, call);
    pthread_mutex_unlock(&tcMaking);
    TC_TRY(error);
  }
  int64_t most = function->mostClusters[device];
  TcAttribute attributes[2];
  TcConfig config = tcConfigure(function, clusters < most ? clusters : most,
                                call->stream, attributes);
  return tcCheck(tcDriver.cuLaunchKernelEx(&config, function->handles[device],
                                           parameters, NULL),
                 "launch the kernel");
}

TC_LOCAL void tcPrint(TcType type, uint64_t bits) {
  double real = tcReal(type, bits);
  if (type == tc_bool)
    fputs(bits ? "True" : "False", stdout);
  else if (type >= tc_f8e4m3)
    printf("%g", real != real ? __builtin_nan("") : real);
  else if (tcIsSigned(type))
    printf("%lld", (long long)tcExtend(type, bits));
  else
    printf("%llu", (unsigned long long)bits);
}
