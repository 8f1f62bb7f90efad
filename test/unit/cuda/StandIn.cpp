#include "test/unit/cuda/StandIn.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <elf.h>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

using namespace tilec::cuda;

namespace {

constexpr Result kInvalidValue = 1, kOutOfMemory = 2, kInvalidContext = 201,
                 kNoBinary = 209, kInvalidPtx = 218, kNotFound = 500,
                 kCooperativeLaunchTooLarge = 720, kForbiddenInCapture = 900;

struct Gpu {
  int capability, processors, sharedBytes;
};
int readSetting(const char *name, int otherwise) {
  const char *value = std::getenv(name);
  return value ? std::stoi(value) : otherwise;
}

const int version = readSetting("STAND_IN_VERSION", 13090);
std::array<Gpu, 2> gpus{{{readSetting("STAND_IN_CAPABILITY", 90), 132,
                          readSetting("STAND_IN_SHARED_BYTES", 232448)},
                         {80, 108, 166912}}};

struct Context {
  Gpu *gpu;
  int processors;
  uint64_t id;
};
std::array<Context, 2> primaries{{{&gpus[0], 132, 0}, {&gpus[1], 108, 1}}};
/// Its address is also that of its stream.
Context green{&gpus[0], 0, 1};

struct Function {
  Context *context;
  std::string name;
  bool fromCubin;
  std::vector<size_t> parameterBytes;
  unsigned mostSharedBytes = 48 << 10;
};

struct Module {
  Context *context;
  /// Empty for a cubin.
  std::string ptx;
  std::list<Function> functions = {};
};
/// These belong to their context, and are not counted.
std::list<Module> greenModules;

std::mutex mutex;
standin::Record record;
thread_local std::vector<Handle> contexts;
thread_local int captureMode = 0;
Handle capturing = nullptr;
bool isCaptureGlobal = false;
/// A graph is its count of launches, and an event the count when it came.
size_t captured = 0, launched = 0;
uint64_t captures = 0;
/// What each graph and instance keeps alive.
std::map<Handle, std::vector<std::shared_ptr<void>>> userObjects;

Context *getContext() {
  return contexts.empty() ? nullptr : static_cast<Context *>(contexts.back());
}

Gpu *getGpu() { return getContext() ? getContext()->gpu : nullptr; }

/// For calls that need a context, and that a capture may forbid.
Result checkUnsafeCall() {
  if (!getGpu())
    return kInvalidContext;
  if (!capturing || !isCaptureGlobal || captureMode == kCaptureRelaxed)
    return 0;
  record.spoiledCapture = true;
  return kForbiddenInCapture;
}

std::vector<size_t> readParameters(std::string_view entry) {
  entry = entry.substr(0, entry.find(')'));
  std::vector<size_t> sizes;
  for (size_t at = 0; (at = entry.find(".param ", at)) != entry.npos; ++at) {
    std::string_view text = entry.substr(at, entry.find(',', at) - at);
    size_t bits = 0;
    std::from_chars(&text[text.find_first_of("123456789")], text.end(), bits);
    sizes.push_back(text.find("[128]") != text.npos ? 128 : bits / 8);
  }
  return sizes;
}

Result allocate(uint64_t *address, size_t bytes, Handle stream) {
  if (bytes == 0)
    return kInvalidValue;
  if (bytes > size_t{1} << 32)
    return kOutOfMemory;
  void *memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  std::memset(memory, 0x55, bytes);
  *address = std::bit_cast<uint64_t>(memory);
  record.allocations[*address] = bytes;
  record.mostAllocations =
      std::max(record.mostAllocations, record.allocations.size());
  record.memoryCalls.emplace_back("allocate " + std::to_string(bytes), stream);
  return 0;
}

Result release(uint64_t address, Handle stream) {
  if (!record.allocations.erase(address))
    return kInvalidValue;
  std::free(std::bit_cast<void *>(address));
  record.memoryCalls.emplace_back("release", stream);
  return 0;
}

Result copy(void *to, const void *from, size_t bytes) {
  std::scoped_lock lock(mutex);
  if (Result result = checkUnsafeCall())
    return result;
  std::memcpy(to, from, bytes);
  return 0;
}

Result create(Handle *handle, size_t value = 0) {
  *handle = new size_t(value);
  return 0;
}

size_t &getValue(Handle handle) { return *static_cast<size_t *>(handle); }

Result destroy(Handle handle) {
  delete &getValue(handle);
  return 0;
}

} // namespace

standin::Record &standin::getRecord() { return record; }

standin::GreenContext::GreenContext(int processors)
    : context(&green), stream(&green) {
  green.processors = processors;
  ++green.id;
}

standin::GreenContext::~GreenContext() { green.processors = 0; }

void standin::GreenContext::push() const { contexts.push_back(context); }

void standin::GreenContext::popContext() { contexts.pop_back(); }

extern "C" {

#define DECLARE(name, symbol, ...) Result symbol(__VA_ARGS__);
TILEC_CUDA_FUNCTIONS(DECLARE)
TILEC_CUDA_GREEN_FUNCTIONS(DECLARE)

Result cuInit(unsigned) {
  ++record.starts;
  return readSetting("STAND_IN_FAULT", 0);
}

Result cuDriverGetVersion(int *result) {
  *result = version;
  return 0;
}

Result cuGetErrorName(Result, const char **name) {
  *name = "CUDA_ERROR";
  return 0;
}

Result cuGetErrorString(Result result, const char **text) {
  *text = result == kOutOfMemory ? "out of memory" : "refused";
  return 0;
}

Result cuDeviceGetCount(int *count) {
  *count = gpus.size();
  return 0;
}

Result cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return 0;
}

Result cuDeviceGetName(char *name, int size, int) {
  std::strncpy(name, "stand-in", size);
  return 0;
}

Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  const Gpu &gpu = gpus.at(device);
  *value = std::map<int, int>{{kDeviceProcessorCount, gpu.processors},
                              {kDeviceCapabilityMajor, gpu.capability / 10},
                              {kDeviceCapabilityMinor, gpu.capability % 10},
                              {kDeviceMostSharedBytes, gpu.sharedBytes},
                              {kDeviceHasMemoryPools, device == 0},
                              {kDeviceHasMulticast,
                               standin::getSharing().offersMulticast}}
               .at(attribute);
  return 0;
}

Result cuDevicePrimaryCtxRetain(Handle *context, int device) {
  *context = &primaries.at(device);
  return 0;
}

Result cuCtxGetCurrent(Handle *context) {
  *context = getContext();
  return 0;
}

Result cuStreamGetCtx(Handle stream, Handle *context) {
  *context = stream == &green ? &green : getContext();
  return *context ? 0 : kInvalidContext;
}

Result cuCtxGetId(Handle context, unsigned long long *id) {
  *id = static_cast<Context *>(context)->id;
  return 0;
}

Result cuCtxGetDevResource(Handle context, ProcessorResource *share, int type) {
  share->count = static_cast<Context *>(context)->processors;
  return type == kResourceProcessors ? 0 : kInvalidValue;
}

Result cuCtxGetDevice(int *device) {
  if (!getGpu())
    return kInvalidContext;
  *device = static_cast<int>(getGpu() - gpus.data());
  return 0;
}

Result cuPointerGetAttribute(void *value, int attribute, uint64_t address) {
  constexpr int kDeviceOrdinal = 9;
  uint64_t device = address / standin::kGpuBytes;
  if (attribute != kDeviceOrdinal || device >= gpus.size())
    return kInvalidValue;
  *static_cast<int *>(value) = static_cast<int>(device);
  return 0;
}

Result cuCtxPushCurrent_v2(Handle context) {
  // NVIDIA's may crash on a context that is gone.
  if (static_cast<Context *>(context)->processors == 0)
    std::abort();
  contexts.push_back(context);
  return 0;
}

Result cuCtxPopCurrent_v2(Handle *context) {
  *context = contexts.back();
  contexts.pop_back();
  return 0;
}

Result cuThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return 0;
}

Result cuModuleLoadDataEx(Handle *module, const void *image, unsigned count,
                          int *options, void **values) {
  std::scoped_lock lock(mutex);
  if (Result result = checkUnsafeCall())
    return result;
  const char *bytes = static_cast<const char *>(image);
  std::string ptx = bytes[0] == '\x7f' ? "" : bytes;
  // One of the first two bytes of an ELF file's flags names the GPU.
  int capability = getGpu()->capability;
  // CUDA 13 gave them an ABI of their own.
  bool isTooNew = version < 13000 && bytes[EI_ABIVERSION] > 7;
  if (ptx.empty() && (!record.takesCubins || isTooNew ||
                      (bytes[48] != capability && bytes[49] != capability)))
    return kNoBinary;
  if (ptx.find(".target sm_90a") != ptx.npos && capability != 90) {
    if (count > 0 && options[0] == kJitErrorLog)
      std::strncpy(static_cast<char *>(values[0]), "wrong .target",
                   std::bit_cast<size_t>(values[1]));
    return kInvalidPtx;
  }
  if (getContext() == &green) {
    *module = &greenModules.emplace_back(&green, ptx);
    return 0;
  }
  *module = new Module{getContext(), ptx, {}};
  ++record.modules;
  return 0;
}

Result cuModuleUnload(Handle module) {
  std::scoped_lock lock(mutex);
  if (Result result = checkUnsafeCall())
    return result;
  delete static_cast<Module *>(module);
  --record.modules;
  return 0;
}

Result cuModuleGetFunction(Handle *function, Handle handle, const char *name) {
  auto &module = *static_cast<Module *>(handle);
  Function found{module.context, name, module.ptx.empty(), {}};
  if (!found.fromCubin) {
    size_t at = module.ptx.find(".entry " + found.name + "(");
    if (at == std::string::npos)
      return kNotFound;
    found.parameterBytes = readParameters(module.ptx.substr(at));
  }
  *function = &module.functions.emplace_back(found);
  return 0;
}

Result cuFuncSetAttribute(Handle function, int attribute, int value) {
  if (attribute == kFunctionMostDynamicSharedBytes)
    static_cast<Function *>(function)->mostSharedBytes = value;
  return 0;
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, Handle,
                                                   int threads,
                                                   size_t sharedBytes) {
  if (!getGpu())
    return kInvalidContext;
  *count = std::min<int>(2048 / threads, getGpu()->sharedBytes /
                                             static_cast<int>(sharedBytes + 1));
  return 0;
}

Result cuOccupancyMaxActiveClusters(int *count, Handle,
                                    const LaunchConfig *config) {
  if (!getGpu() || config->attributeCount != 1 ||
      config->attributes[0].id != kLaunchClusterShape)
    return kInvalidValue;
  // Some SMs are left over in their groups.
  *count = std::min(getContext()->processors, 128) /
           static_cast<int>(config->attributes[0].value[0]);
  return 0;
}

Result cuLaunchKernelEx(const LaunchConfig *config, Handle handle,
                        void *const *parameters, void **) {
  const auto &function = *static_cast<Function *>(handle);
  if (function.context != getContext() ||
      (config->stream == &green && getContext() != &green))
    return kInvalidContext;
  unsigned clusterSize = 1, ctas = config->grid[0];
  bool overlaps = false, cooperates = false;
  for (unsigned i = 0; i < config->attributeCount; ++i) {
    const LaunchAttribute &attribute = config->attributes[i];
    if (attribute.id == kLaunchClusterShape)
      clusterSize = attribute.value[0];
    overlaps |= attribute.id == kLaunchOverlapsPrevious && attribute.value[0];
    cooperates |= attribute.id == kLaunchCooperative && attribute.value[0];
  }
  if (ctas == 0 || ctas >> 31 || ctas % clusterSize ||
      config->sharedBytes > function.mostSharedBytes)
    return kInvalidValue;
  int perProcessor = 0;
  cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &perProcessor, handle, static_cast<int>(config->block[0]),
      config->sharedBytes);
  if (cooperates &&
      std::cmp_greater(ctas, perProcessor * getContext()->processors))
    return kCooperativeLaunchTooLarge;
  if (!record.keepsLaunches)
    return 0;

  std::scoped_lock lock(mutex);
  ++(capturing && config->stream == capturing ? captured : launched);
  std::vector<std::string> bytes;
  bytes.reserve(function.parameterBytes.size());
  for (size_t size : function.parameterBytes)
    bytes.emplace_back(static_cast<const char *>(*parameters++), size);
  record.launches.push_back(
      {static_cast<int>(getGpu() - gpus.data()), function.name,
       function.fromCubin, ctas, config->block[0], config->sharedBytes,
       clusterSize, overlaps, cooperates, getContext(), config->stream, bytes});
  return 0;
}

Result cuTensorMapEncodeTiled(void *result, int type, uint32_t rank,
                              uint64_t address, const uint64_t *extents,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *, int, int swizzle, int, int) {
  if (!getGpu() || std::bit_cast<uint64_t>(result) % 64 != 0)
    return kInvalidValue;
  std::memset(result, 0, 128);
  auto *map = new (result)
      standin::Map{address, {}, {}, {}, type, static_cast<int>(rank), swizzle};
  std::copy_n(extents, rank, map->extents.begin());
  std::copy_n(strides, rank - 1, map->strides.begin());
  std::copy_n(box, rank, map->box.begin());
  std::scoped_lock lock(mutex);
  ++record.encodings;
  return 0;
}

Result cuMemPoolCreate(Handle *pool, const PoolProperties *properties) {
  std::scoped_lock lock(mutex);
  *pool = &gpus.at(properties->device);
  return checkUnsafeCall();
}

Result cuMemPoolSetAttribute(Handle, int, void *) { return 0; }

Result cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, Handle pool,
                               Handle stream) {
  std::scoped_lock lock(mutex);
  return pool == getGpu() ? allocate(address, bytes, stream) : kInvalidContext;
}

Result cuMemFreeAsync(uint64_t address, Handle stream) {
  std::scoped_lock lock(mutex);
  return getGpu() ? release(address, stream) : kInvalidContext;
}

Result cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  std::scoped_lock lock(mutex);
  return getGpu() ? allocate(address, bytes, nullptr) : kInvalidContext;
}

Result cuMemFree_v2(uint64_t address) {
  return cuMemFreeAsync(address, nullptr);
}

Result cuMemsetD8Async(uint64_t address, unsigned char value, size_t bytes,
                       Handle stream) {
  std::scoped_lock lock(mutex);
  std::memset(std::bit_cast<void *>(address), value, bytes);
  record.memoryCalls.emplace_back("fill " + std::to_string(bytes), stream);
  return getGpu() ? 0 : kInvalidContext;
}

Result cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes) {
  return copy(std::bit_cast<void *>(to), from, bytes);
}

/// Only notes the copy, since a test's tensors may have no memory.
Result cuMemcpyDtoDAsync_v2(uint64_t, uint64_t, size_t bytes, Handle stream) {
  std::scoped_lock lock(mutex);
  record.memoryCalls.emplace_back("copy " + std::to_string(bytes), stream);
  return getGpu() ? 0 : kInvalidContext;
}

Result cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
  return copy(to, std::bit_cast<void *>(from), bytes);
}

Result cuStreamSynchronize(Handle stream) {
  std::scoped_lock lock(mutex);
  record.memoryCalls.emplace_back("synchronize", stream);
  record.spoiledCapture |= capturing && stream == capturing;
  return checkUnsafeCall();
}

Result cuStreamBeginCapture_v2(Handle stream, int mode) {
  capturing = stream;
  isCaptureGlobal = mode == 0;
  captured = 0;
  ++captures;
  return 0;
}

Result cuStreamGetCaptureInfo_v2(Handle stream, int *status, uint64_t *id,
                                 Handle *graph, void *, size_t *) {
  *status = capturing && stream == capturing;
  if (id)
    *id = captures;
  if (graph)
    *graph = static_cast<Handle>(&capturing);
  return 0;
}

Result cuUserObjectCreate(Handle *object, void *data, void (*destroy)(void *),
                          unsigned, unsigned) {
  *object = new std::shared_ptr<void>(data, destroy);
  return 0;
}

Result cuGraphRetainUserObject(Handle graph, Handle object, unsigned,
                               unsigned) {
  std::unique_ptr<std::shared_ptr<void>> moved(
      static_cast<std::shared_ptr<void> *>(object));
  userObjects[graph].push_back(*moved);
  return 0;
}

Result cuStreamEndCapture(Handle, Handle *graph) {
  capturing = nullptr;
  create(graph, captured);
  userObjects[*graph] =
      std::exchange(userObjects[static_cast<Handle>(&capturing)], {});
  return 0;
}

Result cuGraphInstantiateWithFlags(Handle *instance, Handle graph,
                                   unsigned long long) {
  create(instance, getValue(graph));
  userObjects[*instance] = userObjects[graph];
  return 0;
}

Result cuGraphLaunch(Handle instance, Handle) {
  launched += getValue(instance);
  return 0;
}

Result cuEventRecord(Handle event, Handle) {
  getValue(event) = launched;
  return 0;
}

Result cuEventElapsedTime(float *milliseconds, Handle start, Handle stop) {
  *milliseconds = 0.01F * static_cast<float>(getValue(stop) - getValue(start));
  return 0;
}

Result cuStreamCreate(Handle *stream, unsigned) { return create(stream); }
Result cuEventCreate(Handle *event, unsigned) { return create(event); }
Result cuStreamDestroy_v2(Handle stream) { return destroy(stream); }
Result cuEventDestroy_v2(Handle event) { return destroy(event); }

Result cuGraphDestroy(Handle graph) {
  userObjects.erase(graph);
  return destroy(graph);
}

Result cuGraphExecDestroy(Handle instance) { return cuGraphDestroy(instance); }
}
