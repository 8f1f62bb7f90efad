#include "runtime/cuda/CudaDevice.h"

#include "runtime/kernel/c/TensorMaps.h"
#include "runtime/plan/EventStopwatch.h"
#include "tilec/Error.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <charconv>
#include <utility>

namespace tilec::cuda {

class CudaDevice::Function final : public DeviceFunction {
public:
  Function(const CudaDevice &device, Handle handle, const LaunchShape &shape)
      : device(device), driver(device.driver), handle(handle), shape(shape) {
    constexpr uint32_t kLargestPortableCluster = 8;
    uint32_t most = device.getMostSharedBytes();
    if (shape.sharedBytes > most)
      throw Error("error: the kernel needs " +
                  std::to_string(shape.sharedBytes) +
                  " bytes of shared memory, but the " + device.name + " has " +
                  std::to_string(most) + "; use smaller tiles or fewer stages");
    driver.check(
        driver.setFunctionAttribute(handle, kFunctionMostDynamicSharedBytes,
                                    static_cast<int>(shape.sharedBytes)),
        "reserve a kernel's shared memory");
    if (shape.clusterSize > kLargestPortableCluster)
      driver.check(
          driver.setFunctionAttribute(handle, kFunctionAllowsLargeClusters, 1),
          "allow a cluster of over 8 CTAs");

    // The cluster comes first, since the occupancy query takes only that.
    if (shape.clusterSize > 1)
      attributes[attributeCount++] = {kLaunchClusterShape,
                                      {shape.clusterSize, 1, 1}};
    if (shape.overlapsPrevious)
      attributes[attributeCount++] = {kLaunchOverlapsPrevious, {1}};
    attributes[attributeCount] = {kLaunchCooperative, {1}};
  }

  uint32_t getResidentClusters() const override {
    ContextScope scope(driver, device.context);
    SetUpScope setUp(driver);
    int count = 0;
    if (shape.clusterSize == 1) {
      driver.check(driver.getResidentBlocks(&count, handle,
                                            static_cast<int>(shape.threads),
                                            shape.sharedBytes),
                   "tell how many CTAs fit");
      return count * device.processors;
    }
    LaunchConfig config = configure(device.processors, nullptr);
    config.attributeCount = 1;
    driver.check(driver.getResidentClusters(&count, handle, &config),
                 "tell how many clusters fit");
    return count;
  }

  void launch(uint32_t clusters, std::span<void *const> arguments,
              Stream stream) override {
    ContextScope scope(driver, device.context);
    LaunchConfig config = configure(clusters, stream);
    // The CTAs of one cluster start together anyway.
    config.attributeCount += shape.isCooperative && clusters > 1;
    driver.check(driver.launch(&config, handle,
                               arguments.empty() ? nullptr : arguments.data(),
                               nullptr),
                 "launch the kernel");
  }

private:
  LaunchConfig configure(uint32_t clusters, Stream stream) const {
    return {{clusters * shape.clusterSize, 1, 1},
            {shape.threads, 1, 1},
            shape.sharedBytes,
            stream,
            attributes.data(),
            attributeCount};
  }

  const CudaDevice &device;
  const Driver &driver;
  Handle handle;
  LaunchShape shape;
  /// The one after the last makes a launch cooperative.
  std::array<LaunchAttribute, 3> attributes;
  unsigned attributeCount = 0;
};

class CudaDevice::Module final : public DeviceModule {
public:
  Module(const CudaDevice &device, std::string_view ptx, std::string_view cubin)
      : device(device), driver(device.driver) {
    ContextScope scope(driver, device.context);
    SetUpScope setUp(driver);
    // A cubin may be for another GPU, or from a ptxas newer than the driver.
    if (!cubin.empty() && driver.loadModule(&handle, std::string(cubin).c_str(),
                                            0, nullptr, nullptr) == 0)
      return;
    if (CudaRelease needed = CudaRelease::findFor(ptx); driver.version < needed)
      throw Error("error: this kernel needs a driver for CUDA " +
                  needed.format() +
                  ", or a cubin from a ptxas that suits this one; run 'tilec "
                  "doctor'");
    std::array<char, 4096> log{};
    std::array options{kJitErrorLog, kJitErrorLogBytes, kJitLineInfo};
    std::array<void *, 3> values{log.data(),
                                 std::bit_cast<void *>(log.size() - 1),
                                 std::bit_cast<void *>(size_t{1})};
    if (Result result =
            driver.loadModule(&handle, std::string(ptx).c_str(), options.size(),
                              options.data(), values.data()))
      throw Error("error: CUDA could not load the kernel on the " +
                  device.name + ", whose target is " + device.getTarget() +
                  ": " + driver.explain(result) + (log[0] ? "\n" : "") +
                  log.data());
  }

  /// Errors are dropped: the driver may have shut down already. A context that
  /// is the caller's may be gone too, so its modules are left to go with it.
  ~Module() override {
    if (&device != &device.primary || driver.pushContext(device.context) != 0)
      return;
    SetUpScope setUp(driver);
    driver.unloadModule(handle);
    Handle popped = nullptr;
    driver.popContext(&popped);
  }

  std::unique_ptr<DeviceFunction>
  getFunction(const std::string &name, const LaunchShape &shape) override {
    ContextScope scope(driver, device.context);
    SetUpScope setUp(driver);
    Handle function = nullptr;
    if (Result result = driver.getFunction(&function, handle, name.c_str()))
      driver.fail(result, "find the function '" + name + "'");
    return std::make_unique<Function>(device, function, shape);
  }

private:
  const CudaDevice &device;
  const Driver &driver;
  Handle handle = nullptr;
};

CudaDevice &CudaDevice::get(int ordinal) {
  const Driver &driver = getDriver();
  return openOnce<CudaDevice>(driver, "the driver", ordinal,
                              [&] { return new CudaDevice(driver, ordinal); });
}

CudaDevice &CudaDevice::inContextOf(Stream stream) {
  Handle other = nullptr;
  if (driver.getStreamContext(stream, &other) != 0 || other == primary.context)
    return primary;
  return primary.findInContext(other);
}

CudaDevice &CudaDevice::findInContext(Handle other) {
  unsigned long long id = 0;
  driver.check(driver.getContextId(other, &id), "identify the context");
  std::scoped_lock lock(contextsMutex);
  CudaDevice *&found = contexts[id];
  if (!found) {
    ContextScope scope(driver, other);
    int owner = 0;
    driver.check(driver.getContextDevice(&owner), "identify the context");
    found = owner == device ? new CudaDevice(*this, other) : this;
  }
  return *found;
}

CudaDevice::CudaDevice(CudaDevice &primary, Handle context)
    : driver(primary.driver), primary(primary), device(primary.device),
      context(context), name(primary.name), capability(primary.capability),
      processors(primary.processors) {
  if (!driver.getContextResource)
    return;
  ProcessorResource share;
  driver.check(driver.getContextResource(context, &share, kResourceProcessors),
               "count the context's SMs");
  if (share.count < processors) {
    processors = share.count;
    name += " (" + std::to_string(processors) + " SMs)";
  }
}

CudaDevice::CudaDevice(const Driver &driver, int ordinal) : driver(driver) {
  driver.check(driver.getDevice(&device, ordinal), "open the GPU");
  std::array<char, 256> text{};
  driver.check(driver.getDeviceName(text.data(), text.size() - 1, device),
               "name the GPU");
  name = text.data();
  capability = 10 * getAttribute(kDeviceCapabilityMajor) +
               getAttribute(kDeviceCapabilityMinor);
  if (capability < 80)
    throw Error("error: the " + name + " is sm_" + std::to_string(capability) +
                ", and tilec needs sm_80 or later");
  processors = getAttribute(kDeviceProcessorCount);
  driver.check(driver.retainPrimaryContext(&context, device),
               "make a context on the GPU");
}

int CudaDevice::getAttribute(int attribute) const {
  int value = 0;
  driver.check(driver.getDeviceAttribute(&value, attribute, device),
               "describe the GPU");
  return value;
}

std::array<char, 16> CudaDevice::getUuid() const {
  std::array<char, 16> uuid{};
  driver.check(driver.getDeviceUuid(uuid.data(), device), "identify the GPU");
  return uuid;
}

bool CudaDevice::offersMulticast() const {
  return driver.createMulticast && getAttribute(kDeviceHasMulticast);
}

/// 0 for another maker's.
static int getCapability(std::string_view target) {
  int capability = 0;
  if (target.starts_with("sm_"))
    std::from_chars(target.begin() + 3, target.end(), capability);
  return capability;
}

static int rate(std::string_view target, int capability) {
  int needed = getCapability(target);
  // PTX carries over to later GPUs, unless it is for one chip or one family.
  if (target.ends_with('a'))
    return needed == capability ? needed : 0;
  if (target.ends_with('f'))
    return needed / 10 == capability / 10 ? needed : 0;
  return needed <= capability ? needed : 0;
}

bool CudaDevice::carriesOver(std::string_view target, std::string_view own) {
  return rate(target, getCapability(own)) > 0;
}

int CudaDevice::rateTarget(std::string_view target) const {
  return !target.ends_with('f') || driver.version >= CudaRelease{12, 9}
             ? rate(target, capability)
             : 0;
}

std::string CudaDevice::getTarget() const {
  return std::ranges::max(
      {"sm_80", "sm_86", "sm_89", "sm_90a", "sm_100f", "sm_120"}, {},
      [&](const char *target) { return rateTarget(target); });
}

Handle CudaDevice::getPool() {
  std::call_once(poolMade, [&] {
    ContextScope scope(driver, context);
    SetUpScope setUp(driver);
    PoolProperties properties{.device = device};
    if (!getAttribute(kDeviceHasMemoryPools) ||
        driver.createPool(&pool, &properties) != 0) {
      pool = nullptr;
      return;
    }
    // By default every synchronisation would hand the memory back, and the
    // next call would pay to map it again.
    uint64_t keptBytes = uint64_t{256} << 20;
    driver.check(
        driver.setPoolAttribute(pool, kPoolReleaseThreshold, &keptBytes),
        "set up a memory pool");
    // Streams whose kernels wait for each other must not also wait in the pool.
    int allowed = 0;
    driver.check(
        driver.setPoolAttribute(pool, kPoolMayAddDependencies, &allowed),
        "set up a memory pool");
    graphMemory.emplace(driver, pool);
  });
  return pool;
}

uint64_t CudaDevice::allocate(size_t bytes, Stream stream) {
  ContextScope scope(driver, context);
  bytes = std::max<size_t>(bytes, 1);
  uint64_t address = 0;
  // Another thread's capture would forbid even a stream-ordered allocation.
  SetUpScope setUp(driver);
  Handle source = primary.getPool();
  if (primary.graphMemory)
    if (std::optional<uint64_t> lent = primary.graphMemory->take(bytes, stream))
      return *lent;
  if (Result result =
          source ? driver.allocateFromPool(&address, bytes, source, stream)
                 : driver.allocate(&address, bytes))
    driver.fail(result, "allocate " + std::to_string(bytes) + " bytes");
  return address;
}

void CudaDevice::release(uint64_t address, Stream stream) {
  if (primary.graphMemory && primary.graphMemory->giveBack(address))
    return;
  ContextScope scope(driver, context);
  SetUpScope setUp(driver);
  if (!primary.getPool())
    synchronize(stream);
  driver.check(primary.pool ? driver.releaseToPool(address, stream)
                            : driver.release(address),
               "free memory");
}

void CudaDevice::fillZero(uint64_t address, size_t bytes, Stream stream) {
  ContextScope scope(driver, context);
  driver.check(driver.fill(address, 0, bytes, stream), "clear memory");
}

void CudaDevice::copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) {
  ContextScope scope(driver, context);
  driver.check(driver.copyOnDevice(to, from, bytes, stream), "copy on the GPU");
}

bool CudaDevice::isCapturing(Stream stream) {
  ContextScope scope(driver, context);
  int status = 0;
  // The default stream refuses to say while one that it waits for is captured.
  return driver.getCaptureInfo(stream, &status, nullptr, nullptr, nullptr,
                               nullptr) != 0 ||
         status != 0;
}

std::shared_ptr<void> CudaDevice::spareCaptures() {
  return std::make_shared<SetUpScope>(driver);
}

std::unique_ptr<Stopwatch> CudaDevice::createStopwatch() {
  return std::make_unique<EventStopwatch<Driver, ContextScope>>(
      driver, context, kStreamNonBlocking, kCaptureRelaxed);
}

void CudaDevice::write(uint64_t address, std::span<const std::byte> data) {
  ContextScope scope(driver, context);
  driver.check(driver.copyToDevice(address, data.data(), data.size()),
               "copy to the GPU");
  // The copy returns once the data is staged, which may be before it arrives.
  synchronize(nullptr);
}

void CudaDevice::read(uint64_t address, std::span<std::byte> data) {
  ContextScope scope(driver, context);
  driver.check(driver.copyToHost(data.data(), address, data.size()),
               "copy from the GPU");
}

void CudaDevice::synchronize(Stream stream) {
  ContextScope scope(driver, context);
  driver.check(driver.synchronize(stream), "finish the kernel");
}

EncodedTensorMap CudaDevice::encode(const TensorMap &map) {
  ContextScope scope(driver, context);
  EncodedTensorMap encoded;
  driver.check(tcEncodeMap(driver.encodeTensorMap, &encoded,
                           static_cast<TcMapKind>(map.kind), map.elementBytes,
                           map.rank, map.address, map.extents.data(),
                           map.strides.data(), map.box.data(),
                           map.swizzleBytes),
               "encode a tensor map");
  return encoded;
}

std::unique_ptr<DeviceModule> CudaDevice::load(std::string_view ptx,
                                               std::string_view cubin) {
  return std::make_unique<Module>(*this, ptx, cubin);
}

} // namespace tilec::cuda
