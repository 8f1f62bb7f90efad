#include "test/unit/hip/StandIn.h"

#include "runtime/hip/c/Library.h"
#include "simulator/Simulator.h"
#include "test/unit/hip/StandInModule.h"

#include <array>
#include <list>
#include <mutex>
#include <utility>

using namespace standin::hip;

namespace {

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNoBinary = 209,
              kInvalidHandle = 400, kNotFound = 500, kLaunchFailure = 719,
              kCooperativeLaunchTooLarge = 720, kNotSupported = 801;

struct Gpu {
  const char *name, *chip, *features;
  int sharedBytes;
};
std::array<Gpu, 3> gpus{
    {{"stand-in MI300X", "gfx942", ":sramecc+:xnack-", 64 << 10},
     {"stand-in MI355X", "gfx950", ":sramecc+:xnack-", 160 << 10},
     {"", "gfx1100", "", 64 << 10}}};

struct Loaded;
struct Function {
  const Loaded *loaded;
  std::string name;
};
struct Loaded {
  int device;
  Module module;
  std::list<Function> functions = {};
};

std::recursive_mutex mutex;
Record record;
thread_local int current = 0, captureMode = 0, lastError = 0;
void *capturing = nullptr;
bool isCaptureGlobal = false;
/// A graph is its count of launches, and an event the count when it came.
size_t captured = 0, launched = 0;

tilec::Device &getSimulator() {
  static tilec::Device &simulator = *tilec::sim::createSimulator().release();
  return simulator;
}

int refuse(int result) { return lastError = result; }

/// Runs `action` alone, and makes a result of the simulator's faults.
int simulate(const auto &action) {
  std::scoped_lock lock(mutex);
  try {
    action();
  } catch (const std::exception &error) {
    std::fprintf(stderr, "stand-in: %s\n", error.what());
    return refuse(kLaunchFailure);
  }
  return 0;
}

/// For calls that a capture may forbid.
int checkUnsafeCall() {
  if (!capturing || !isCaptureGlobal || captureMode == tcHipCaptureRelaxed)
    return 0;
  record.spoiledCapture = true;
  return refuse(tcHipForbiddenInCapture);
}

int allocate(uint64_t *address, size_t bytes, void *stream) {
  if (bytes > size_t{1} << 30)
    return refuse(kOutOfMemory);
  return simulate([&] {
    *address = getSimulator().allocate(bytes, nullptr);
    record.allocations[*address] = {current, bytes};
    record.memoryCalls.emplace_back("allocate " + std::to_string(bytes),
                                    stream);
  });
}

int countResident(unsigned threads, size_t sharedBytes) {
  return static_cast<int>(
      std::min<size_t>(2048 / threads, gpus.at(current).sharedBytes /
                                           std::max<size_t>(sharedBytes, 1)));
}

int launch(void *handle, unsigned ctas, const tilec::LaunchShape &shape,
           void *stream, void *const *parameters) {
  const auto &function = *static_cast<Function *>(handle);
  int resident = countResident(shape.threads, shape.sharedBytes);
  if (function.loaded->device != current)
    return refuse(kInvalidHandle);
  if (ctas == 0 || uint64_t{ctas} * shape.threads >> 32 || resident == 0)
    return refuse(kInvalidValue);
  if (shape.isCooperative && ctas > resident * kProcessors)
    return refuse(kCooperativeLaunchTooLarge);
  return simulate([&] {
    uint64_t first = 0;
    if (parameters && *parameters)
      memcpy(&first, *parameters, sizeof first);
    record.launches.push_back({current, function.name, ctas, shape.threads,
                               shape.sharedBytes, shape.isCooperative, stream,
                               first});
    bool isCaptured = capturing && stream == capturing;
    ++(isCaptured ? captured : launched);
    if (!isCaptured)
      function.loaded->module.run(function.name, ctas, shape, parameters);
  });
}

int create(void **handle, size_t value = 0) {
  *handle = new size_t(value);
  return 0;
}

size_t &getValue(void *handle) { return *static_cast<size_t *>(handle); }

int destroy(void *handle) {
  delete &getValue(handle);
  return 0;
}

} // namespace

Record &standin::hip::getRecord() { return record; }

extern "C" {

#define DECLARE(name, symbol, Result, ...) Result symbol(__VA_ARGS__);
TC_HIP_FUNCTIONS(DECLARE)

int hipRuntimeGetVersion(int *version) {
  *version = record.version;
  return 0;
}

const char *hipGetErrorName(int) { return "hipError"; }

const char *hipGetErrorString(int result) {
  return result == kOutOfMemory ? "out of memory" : "refused";
}

int hipGetLastError() { return std::exchange(lastError, 0); }

int hipGetDeviceCount(int *count) {
  const char *fault = getenv("STAND_IN_FAULT");
  *count = fault ? 0 : gpus.size();
  return fault ? refuse(std::stoi(fault)) : 0;
}

int hipGetDevice(int *device) {
  int count = 0;
  *device = current;
  return hipGetDeviceCount(&count);
}

int hipSetDevice(int device) {
  if (device < 0 || device >= std::ssize(gpus))
    return refuse(tcHipInvalidDevice);
  current = device;
  return 0;
}

int hipGetDevicePropertiesR0600(TcHipProperties *properties, int device) {
  const Gpu &gpu = gpus.at(device);
  snprintf(properties->name, sizeof properties->name, "%s", gpu.name);
  snprintf(properties->chip, sizeof properties->chip, "%s%s", gpu.chip,
           gpu.features);
  return 0;
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
  *value =
      std::map<int, int>{{tcHipDeviceProcessors, kProcessors},
                         {tcHipDeviceSharedBytes, gpus.at(device).sharedBytes}}
          .at(attribute);
  return 0;
}

int hipPointerGetAttribute(void *value, int attribute, uint64_t address) {
  std::scoped_lock lock(mutex);
  for (const auto &[begin, allocation] : record.allocations)
    if (attribute == tcHipPointerDevice &&
        address - begin < allocation.second) {
      *static_cast<int *>(value) = allocation.first;
      return 0;
    }
  return refuse(kInvalidValue);
}

int hipThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, captureMode);
  return 0;
}

int hipModuleLoadData(void **module, const void *image) {
  if (int result = checkUnsafeCall())
    return result;
  if (!isCodeObjectFor(image, gpus.at(current).chip))
    return refuse(kNoBinary);
  return simulate([&] {
    *module = new Loaded{current, {getSimulator(), image}};
    ++record.modules;
  });
}

int hipModuleUnload(void *module) {
  if (int result = checkUnsafeCall())
    return result;
  return simulate([&] {
    delete static_cast<Loaded *>(module);
    --record.modules;
  });
}

int hipModuleGetFunction(void **function, void *module, const char *name) {
  auto *loaded = static_cast<Loaded *>(module);
  if (name == std::string_view("absent"))
    return refuse(kNotFound);
  *function = &loaded->functions.emplace_back(loaded, name);
  return 0;
}

int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *count, void *,
                                                       int threads,
                                                       size_t sharedBytes) {
  *count = countResident(threads, sharedBytes);
  return 0;
}

int hipModuleLaunchKernel(void *function, unsigned ctas, unsigned, unsigned,
                          unsigned threads, unsigned, unsigned,
                          unsigned sharedBytes, void *stream,
                          void *const *parameters, void **) {
  return launch(function, ctas,
                {.threads = threads, .sharedBytes = sharedBytes}, stream,
                parameters);
}

int hipModuleLaunchCooperativeKernel(void *function, unsigned ctas, unsigned,
                                     unsigned, unsigned threads, unsigned,
                                     unsigned, unsigned sharedBytes,
                                     void *stream, void *const *parameters) {
  return launch(
      function, ctas,
      {.threads = threads, .sharedBytes = sharedBytes, .isCooperative = true},
      stream, parameters);
}

int hipMemPoolCreate(void **pool, const TcHipPoolProperties *properties) {
  *pool = &gpus.at(properties->device);
  return properties->device == 1 ? refuse(kNotSupported) : checkUnsafeCall();
}

int hipMemPoolSetAttribute(void *, int, void *) { return 0; }

int hipMallocFromPoolAsync(uint64_t *address, size_t bytes, void *pool,
                           void *stream) {
  return pool == &gpus.at(current) ? allocate(address, bytes, stream)
                                   : refuse(kInvalidValue);
}

int hipFreeAsync(uint64_t address, void *stream) {
  return simulate([&] {
    getSimulator().release(address, nullptr);
    record.allocations.erase(address);
    record.memoryCalls.emplace_back("release", stream);
  });
}

int hipMalloc(uint64_t *address, size_t bytes) {
  return allocate(address, bytes, nullptr);
}

int hipFree(uint64_t address) { return hipFreeAsync(address, nullptr); }

int hipMemsetAsync(uint64_t address, int value, size_t bytes, void *stream) {
  return simulate([&] {
    getSimulator().write(address,
                         std::vector(bytes, static_cast<std::byte>(value)));
    record.memoryCalls.emplace_back("fill " + std::to_string(bytes), stream);
  });
}

int hipMemcpyHtoD(uint64_t to, const void *from, size_t bytes) {
  return simulate([&] {
    getSimulator().write(to, {static_cast<const std::byte *>(from), bytes});
  });
}

int hipMemcpyDtoH(void *to, uint64_t from, size_t bytes) {
  return simulate([&] {
    getSimulator().read(from, {static_cast<std::byte *>(to), bytes});
  });
}

int hipMemcpyDtoDAsync(uint64_t to, uint64_t from, size_t bytes, void *stream) {
  return simulate([&] {
    std::vector<std::byte> data(bytes);
    getSimulator().read(from, data);
    getSimulator().write(to, data);
    record.memoryCalls.emplace_back("copy " + std::to_string(bytes), stream);
  });
}

int hipStreamSynchronize(void *stream) {
  std::scoped_lock lock(mutex);
  record.memoryCalls.emplace_back("synchronize", stream);
  return checkUnsafeCall();
}

int hipStreamIsCapturing(void *stream, int *status) {
  *status = capturing && stream == capturing;
  // The default stream waits for the others.
  return capturing && !stream ? refuse(tcHipForbiddenInCapture) : 0;
}

int hipStreamBeginCapture(void *stream, int mode) {
  capturing = stream;
  isCaptureGlobal = mode == 0;
  captured = 0;
  return 0;
}

int hipStreamEndCapture(void *, void **graph) {
  capturing = nullptr;
  return create(graph, captured);
}

int hipGraphInstantiateWithFlags(void **instance, void *graph,
                                 unsigned long long) {
  return create(instance, getValue(graph));
}

int hipGraphLaunch(void *instance, void *) {
  launched += getValue(instance);
  return 0;
}

int hipEventRecord(void *event, void *) {
  getValue(event) = launched;
  return 0;
}

int hipEventElapsedTime(float *milliseconds, void *start, void *stop) {
  *milliseconds = 0.01F * static_cast<float>(getValue(stop) - getValue(start));
  return 0;
}

int hipStreamCreateWithFlags(void **stream, unsigned) { return create(stream); }
int hipEventCreateWithFlags(void **event, unsigned) { return create(event); }
int hipStreamDestroy(void *stream) { return destroy(stream); }
int hipEventDestroy(void *event) { return destroy(event); }
int hipGraphDestroy(void *graph) { return destroy(graph); }
int hipGraphExecDestroy(void *instance) { return destroy(instance); }
}
