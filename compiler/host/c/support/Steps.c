/* The steps of a plan, as far as they are the same for every driver. */

#include <pthread.h>
#include <stdlib.h>

enum { tcMostGpus = 64 };

/* Guards the making of all that is below, which is then kept for good. */
static pthread_mutex_t tcMaking = PTHREAD_MUTEX_INITIALIZER;

/* A GPU, as one context has it. */
typedef struct TcGpu {
  void *context, *pool;
  int processors, sharedBytes;
  /* The primary context heads a list of the others that calls have come in.
   * They go by id, since a new one may get the handle of one that is gone. One
   * that is another GPU's has a null `context`. */
  struct TcGpu *next;
  unsigned long long id;
} TcGpu;
static TcGpu tcGpus[tcMostGpus];

/* A module or a function in one context, and a list of it in others. */
typedef struct TcLoaded {
  const TcGpu *gpu;
  void *handle;
  int64_t mostClusters;
  struct TcLoaded *next;
} TcLoaded;

typedef struct {
  const char *target, *ptx, *cubin;
  TcLoaded *loaded;
} TcModule;

typedef struct {
  TcModule *module;
  const char *name;
  unsigned threads, clusterSize, sharedBytes;
  int overlapsPrevious, isCooperative, persistent;
  TcLoaded *loaded;
} TcFunction;

typedef struct {
  uint64_t address;
  /* Null for a scratch tensor, or else the empty map that this stands behind.
   */
  const uint64_t *map;
} TcAllocation;

typedef struct {
  TcGpu *gpu;
  void *stream;
  TcAllocation *allocations;
  size_t allocationCount;
} TcCall;

typedef const char *(*TcPlan)(TcCall *, const TcValue *);

/* A driver's file defines these, as well as tcRun and tcLaunch. Those that deal
 * in memory return the driver's result, which tcCheck puts into words. */
TC_LOCAL const char *tcCheck(int result, const char *action);
TC_LOCAL int tcTakeMemory(TcCall *call, size_t bytes, uint64_t *address);
TC_LOCAL int tcFreeMemory(TcCall *call, uint64_t address);
TC_LOCAL int tcClearMemory(TcCall *call, uint64_t address, size_t bytes);
/* Negative if no GPU has this address. */
TC_LOCAL int tcFindOwner(uint64_t address);
TC_LOCAL int tcGetCurrentDevice(void);
TC_LOCAL const char *tcLoadFunction(TcFunction *function, const TcCall *call);

/* The GPU that has the tensors. Without any, the current one or the first. */
TC_LOCAL const char *tcFindDevice(const TcValue *values, int count,
                                  int *device) {
  const TcValue *first = NULL;
  for (const TcValue *tensor = values; tensor != values + count; ++tensor) {
    if (!tensor->isTensor || tensor->isEmpty)
      continue;
    int found = tcFindOwner(tensor->bits);
    if (found < 0)
      return tcFail("error: '%s' is not in the memory of a GPU", tensor->name);
    if (first && found != *device)
      return tcFail("error: '%s' is on GPU %d, but '%s' is on GPU %d",
                    tensor->name, found, first->name, *device);
    first = first ? first : tensor;
    *device = found;
  }
  if (!first)
    *device = tcGetCurrentDevice();
  return *device < tcMostGpus
             ? NULL
             : tcFail("error: GPU %d is past the limit of %d GPUs", *device,
                      (int)tcMostGpus);
}

/* Returns the driver's result. */
TC_LOCAL int tcRelease(TcCall *call, size_t index) {
  TcAllocation *allocation = &call->allocations[index];
  uint64_t address = allocation->address;
  memmove(allocation, allocation + 1,
          (--call->allocationCount - index) * sizeof *allocation);
  return tcFreeMemory(call, address);
}

/* Gives back the scratch tensors whose addresses are not among `kept`. */
TC_LOCAL const char *tcReleaseScratch(TcCall *call, const uint64_t *kept,
                                      size_t count) {
  for (size_t i = call->allocationCount; i-- > 0;) {
    int isNeeded = call->allocations[i].map != NULL;
    for (size_t j = 0; j < count; ++j)
      isNeeded |= kept[j] == call->allocations[i].address;
    if (!isNeeded)
      TC_TRY(tcCheck(tcRelease(call, i), "free memory"));
  }
  return NULL;
}

/* The call's GPU must be current. */
TC_LOCAL const char *tcRunPlan(TcPlan plan, TcCall *call,
                               const TcValue *values) {
  const char *error = plan(call, values);
  while (call->allocationCount > 0) {
    int result = tcRelease(call, call->allocationCount - 1);
    error = error ? error : tcCheck(result, "free memory");
  }
  free(call->allocations);
  return error;
}

TC_LOCAL const char *tcZero(TcCall *call, uint64_t address, size_t bytes) {
  return bytes ? tcCheck(tcClearMemory(call, address, bytes), "clear memory")
               : NULL;
}

TC_LOCAL const char *tcAllocate(TcCall *call, size_t bytes, int zeroed,
                                const uint64_t *map, uint64_t *address) {
  TcAllocation *grown = (TcAllocation *)realloc(
      call->allocations, (call->allocationCount + 1) * sizeof *grown);
  if (!grown)
    return "error: out of memory";
  call->allocations = grown;
  TC_TRY(tcCheck(tcTakeMemory(call, bytes, address), "allocate memory"));
  grown[call->allocationCount].address = *address;
  grown[call->allocationCount++].map = map;
  return zeroed ? tcZero(call, *address, bytes) : NULL;
}

/* `tensor` has its rank, shape and size of element. Returns just the reason. */
TC_LOCAL const char *tcMakeScratch(TcCall *call, TcValue *tensor,
                                   int64_t alignment, int zeroed,
                                   int mappable) {
  TcShape shape = tcShapeOf(tensor);
  for (int dim = 0; dim < tensor->rank; ++dim)
    if (tensor->shape[dim] < 0)
      return "an extent is negative";
  int64_t bytes = tcMakeRowMajor(shape, tensor->strides, alignment);
  if (bytes < 0 ||
      (mappable && !tcDeriveFacts(shape, tensor->strides, 0).mappable))
    return "it is too large; keep each extent below 2^30";
  const char *error =
      bytes ? tcAllocate(call, (size_t)bytes, zeroed, NULL, &tensor->bits)
            : NULL;
  return error ? error + strlen("error: ") : NULL;
}

TC_LOCAL const TcLoaded *tcSeekLoaded(TcLoaded **list, const TcGpu *gpu) {
  const TcLoaded *loaded = __atomic_load_n(list, __ATOMIC_ACQUIRE);
  while (loaded && loaded->gpu != gpu)
    loaded = loaded->next;
  return loaded;
}

TC_LOCAL const char *tcAddLoaded(TcLoaded **list, const TcGpu *gpu,
                                 void *handle, int64_t mostClusters) {
  TcLoaded entry = {gpu, handle, mostClusters, *list};
  TcLoaded *kept = (TcLoaded *)malloc(sizeof entry);
  if (!kept)
    return "error: out of memory";
  *kept = entry;
  __atomic_store_n(list, kept, __ATOMIC_RELEASE);
  return NULL;
}

TC_LOCAL const char *tcGetLoaded(TcFunction *function, const TcCall *call,
                                 const TcLoaded **loaded) {
  while (!(*loaded = tcSeekLoaded(&function->loaded, call->gpu))) {
    pthread_mutex_lock(&tcMaking);
    const char *error = tcLoadFunction(function, call);
    pthread_mutex_unlock(&tcMaking);
    TC_TRY(error);
  }
  return NULL;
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
