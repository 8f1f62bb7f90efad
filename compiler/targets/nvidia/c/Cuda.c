/* The CUDA driver, which the first call opens, and the steps that use it. */

#include <dlfcn.h>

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

typedef struct {
  int type;
  char internal[92];
  unsigned processors;
  char rest[44];
} TcResource;

/* clang-format off */
#define TC_FUNCTIONS(X)                                                        \
  X(cuInit, unsigned)                                                          \
  X(cuGetErrorName, int, const char **)                                        \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuPointerGetAttribute, void *, int, uint64_t)                              \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, void **, int)                                    \
  X(cuCtxGetDevice, int *)                                                     \
  X(cuCtxGetId, void *, unsigned long long *)                                  \
  X(cuStreamGetCtx, void *, void **)                                           \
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
  /* Null before CUDA 12.4, which brought green contexts. */
  int (*cuCtxGetDevResource)(void *, TcResource *, int);
  const char *problem;
  int started;
} tcDriver;

/* Values of the driver's enumerations. */
enum {
  tcPointerDevice = 9,
  tcDeviceProcessors = 16,
  tcDeviceSharedBytes = 97,
  tcFunctionSharedBytes = 8,
  tcFunctionLargeClusters = 14,
  tcLaunchCooperative = 2,
  tcLaunchClusterShape = 4,
  tcLaunchOverlapsPrevious = 6,
  tcPoolReleaseThreshold = 4,
  tcResourceProcessors = 1,
  tcCaptureRelaxed = 2
};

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
  symbol = dlsym(library, "cuCtxGetDevResource");
  memcpy(&tcDriver.cuCtxGetDevResource, &symbol, sizeof symbol);
  if (!tcDriver.problem)
    tcDriver.started = tcDriver.cuInit(0);
}

TC_LOCAL int tcFindOwner(uint64_t address) {
  int device = -1;
  return tcDriver.cuPointerGetAttribute(&device, tcPointerDevice, address)
             ? -1
             : device;
}

TC_LOCAL int tcGetCurrentDevice(void) {
  int device = 0;
  return tcDriver.cuCtxGetDevice(&device) ? 0 : device;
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
  TC_TRY(tcCheck(tcDriver.cuDeviceGetAttribute(&gpu->sharedBytes,
                                               tcDeviceSharedBytes, device),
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

/* Adds `context` to those of `primary`, the GPU `device`. */
TC_LOCAL const char *tcAddContext(TcGpu *primary, int device, void *context,
                                  unsigned long long id) {
  TcResource share = {0, {0}, (unsigned)primary->processors, {0}};
  int owner = -1;
  TC_TRY(tcCheck(tcDriver.cuCtxPushCurrent_v2(context), "enter the context"));
  tcDriver.cuCtxGetDevice(&owner);
  tcDriver.cuCtxPopCurrent_v2(&context);
  if (owner == device && tcDriver.cuCtxGetDevResource)
    TC_TRY(tcCheck(
        tcDriver.cuCtxGetDevResource(context, &share, tcResourceProcessors),
        "count the context's SMs"));
  TcGpu *gpu = (TcGpu *)malloc(sizeof *gpu);
  if (!gpu)
    return "error: out of memory";
  *gpu = *primary;
  gpu->context = owner == device ? context : NULL;
  gpu->processors = (int)share.processors;
  gpu->id = id;
  __atomic_store_n(&primary->next, gpu, __ATOMIC_RELEASE);
  return NULL;
}

TC_LOCAL TcGpu *tcSeekContext(TcGpu *primary, unsigned long long id) {
  TcGpu *gpu = __atomic_load_n(&primary->next, __ATOMIC_ACQUIRE);
  while (gpu && gpu->id != id)
    gpu = gpu->next;
  return gpu;
}

/* Moves `call` from the primary context to its stream's, which for a default
 * stream is the thread's current one, unless that is not on the GPU. */
TC_LOCAL const char *tcFollowStream(TcCall *call, int device) {
  TcGpu *primary = call->gpu, *found;
  void *context = NULL;
  unsigned long long id = 0;
  if (tcDriver.cuStreamGetCtx(call->stream, &context) != 0 ||
      context == primary->context)
    return NULL;
  TC_TRY(tcCheck(tcDriver.cuCtxGetId(context, &id), "identify the context"));
  while (!(found = tcSeekContext(primary, id))) {
    pthread_mutex_lock(&tcMaking);
    const char *error = tcSeekContext(primary, id)
                            ? NULL
                            : tcAddContext(primary, device, context, id);
    pthread_mutex_unlock(&tcMaking);
    TC_TRY(error);
  }
  call->gpu = found->context ? found : primary;
  return NULL;
}

TC_LOCAL int tcTakeMemory(TcCall *call, size_t bytes, uint64_t *address) {
  void *pool = call->gpu->pool;
  return pool ? tcDriver.cuMemAllocFromPoolAsync(address, bytes, pool,
                                                 call->stream)
              : tcDriver.cuMemAlloc_v2(address, bytes);
}

TC_LOCAL int tcFreeMemory(TcCall *call, uint64_t address) {
  if (call->gpu->pool)
    return tcDriver.cuMemFreeAsync(address, call->stream);
  tcDriver.cuStreamSynchronize(call->stream);
  return tcDriver.cuMemFree_v2(address);
}

TC_LOCAL int tcClearMemory(TcCall *call, uint64_t address, size_t bytes) {
  return tcDriver.cuMemsetD8Async(address, 0, bytes, call->stream);
}

/* Runs a variant's `plan` on the tensors' GPU, and leaves the thread as it was.
 */
TC_LOCAL const char *tcRun(TcPlan plan, const TcValue *values, int count,
                           void *stream) {
  static pthread_once_t opened = PTHREAD_ONCE_INIT;
  TcCall call = {NULL, stream, NULL, 0};
  int device = 0;
  const char *error = NULL;
  void *popped;
  pthread_once(&opened, tcOpenDriver);
  if (tcDriver.problem)
    return tcFail("error: there is no GPU to use: NVIDIA's driver %s",
                  tcDriver.problem);
  TC_TRY(tcCheck(tcDriver.started, "start"));
  TC_TRY(tcFindDevice(values, count, &device));
  call.gpu = &tcGpus[device];

  /* Otherwise, setting things up would spoil any capture that is under way. */
  int mode = tcCaptureRelaxed;
  tcDriver.cuThreadExchangeStreamCaptureMode(&mode);
  if (!__atomic_load_n(&call.gpu->context, __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&tcMaking);
    error = tcOpenGpu(call.gpu, device);
    pthread_mutex_unlock(&tcMaking);
  }
  if (!error)
    error = tcFollowStream(&call, device);
  if (!error)
    error = tcCheck(tcDriver.cuCtxPushCurrent_v2(call.gpu->context),
                    "switch to the tensors' GPU");
  if (!error) {
    error = tcRunPlan(plan, &call, values);
    tcDriver.cuCtxPopCurrent_v2(&popped);
  }
  tcDriver.cuThreadExchangeStreamCaptureMode(&mode);
  return error;
}

typedef struct {
  TcMapKind kind;
  uint32_t swizzleBytes, elementBytes, rank, box[tcMostMapRank];
  uint64_t address, extents[tcMostMapRank], strides[tcMostMapRank];
} TcTensorMap;

TC_LOCAL const char *tcEncode(TcCall *call, TcTensorMap *map,
                              uint64_t *registers) {
  uint64_t encoded[16] __attribute__((aligned(128)));
  if (tcReplaceEmptyMap(map->rank, map->elementBytes, map->extents,
                        map->strides)) {
    map->address = 0;
    for (size_t i = 0; i < call->allocationCount; ++i)
      if (call->allocations[i].map == registers)
        map->address = call->allocations[i].address;
    if (!map->address)
      TC_TRY(tcAllocate(call, tcMapRowBytes, 1, registers, &map->address));
  }
  TC_TRY(tcCheck(tcEncodeMap(tcDriver.cuTensorMapEncodeTiled, encoded,
                             map->kind, map->elementBytes, map->rank,
                             map->address, map->extents, map->strides, map->box,
                             map->swizzleBytes),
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
  TcAttribute cooperative = {tcLaunchCooperative, 0, {1}};
  if (function->clusterSize > 1)
    attributes[config.attributeCount++] = cluster;
  if (function->overlapsPrevious)
    attributes[config.attributeCount++] = overlap;
  /* The CTAs of one cluster start together anyway. */
  if (function->isCooperative && clusters > 1)
    attributes[config.attributeCount++] = cooperative;
  return config;
}

TC_LOCAL const char *tcLoadModule(TcModule *module, const TcGpu *gpu) {
  void *handle = NULL;
  if (tcSeekLoaded(&module->loaded, gpu))
    return NULL;
  /* A cubin may be for another GPU, or from a ptxas newer than the driver. */
  if (tcDriver.cuModuleLoadDataEx(&handle, module->cubin, 0, NULL, NULL) != 0) {
    const char *error = tcCheck(
        tcDriver.cuModuleLoadDataEx(&handle, module->ptx, 0, NULL, NULL),
        "load the kernel");
    if (error)
      return tcFail("%s; it was compiled for %s", error, module->target);
  }
  return tcAddLoaded(&module->loaded, gpu, handle, 0);
}

TC_LOCAL const char *tcLoadFunction(TcFunction *function, const TcCall *call) {
  void *handle = NULL;
  int resident = 0;
  if (tcSeekLoaded(&function->loaded, call->gpu))
    return NULL;
  TC_TRY(tcLoadModule(function->module, call->gpu));
  void *module = tcSeekLoaded(&function->module->loaded, call->gpu)->handle;
  TC_TRY(tcCheck(tcDriver.cuModuleGetFunction(&handle, module, function->name),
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
    TcAttribute attributes[3];
    TcConfig config =
        tcConfigure(function, call->gpu->processors, NULL, attributes);
    config.attributeCount = 1;
    TC_TRY(tcCheck(
        tcDriver.cuOccupancyMaxActiveClusters(&resident, handle, &config),
        "tell how many clusters fit"));
  }
  return tcAddLoaded(&function->loaded, call->gpu, handle,
                     resident > 1 ? resident : 1);
}

TC_LOCAL const char *tcLaunch(const TcCall *call, TcFunction *function,
                              int64_t clusters, void **parameters) {
  const TcLoaded *loaded;
  if (clusters < 1)
    return NULL;
  TC_TRY(tcGetLoaded(function, call, &loaded));
  int64_t most = loaded->mostClusters;
  TcAttribute attributes[3];
  TcConfig config = tcConfigure(function, clusters < most ? clusters : most,
                                call->stream, attributes);
  return tcCheck(
      tcDriver.cuLaunchKernelEx(&config, loaded->handle, parameters, NULL),
      "launch the kernel");
}
