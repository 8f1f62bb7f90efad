#include "runtime/hip/HipDevice.h"

#include "runtime/hip/Driver.h"
#include "runtime/plan/EventStopwatch.h"
#include "tilec/Error.h"

#include <algorithm>
#include <atomic>

namespace tilec::hip {

class HipDevice::Function final : public DeviceFunction {
public:
  Function(const HipDevice &device, void *handle, const LaunchShape &shape)
      : device(device), driver(device.driver), handle(handle), shape(shape) {
    if (shape.sharedBytes > device.mostSharedBytes)
      throw Error("error: the kernel needs " +
                  std::to_string(shape.sharedBytes) +
                  " bytes of shared memory, but the " + device.name + " has " +
                  std::to_string(device.mostSharedBytes) +
                  "; use smaller tiles or fewer stages");
    if (shape.clusterSize > 1)
      throw Error("error: the " + device.name + " has no clusters");
  }

  uint32_t getResidentClusters() const override {
    DeviceScope scope(driver, device.ordinal);
    SetUpScope setUp(driver);
    int count = 0;
    driver.check(driver.getResidentBlocks(&count, handle,
                                          static_cast<int>(shape.threads),
                                          shape.sharedBytes),
                 "tell how many CTAs fit");
    return count * device.processors;
  }

  void launch(uint32_t ctas, std::span<void *const> arguments,
              Stream stream) override {
    DeviceScope scope(driver, device.ordinal);
    driver.check(tcLaunchOnHip(&driver, handle, ctas, shape.threads,
                               shape.sharedBytes, shape.isCooperative, stream,
                               arguments.empty() ? nullptr : arguments.data()),
                 "launch the kernel");
  }

private:
  const HipDevice &device;
  const Driver &driver;
  void *handle;
  LaunchShape shape;
};

class HipDevice::Module final : public DeviceModule {
public:
  Module(const HipDevice &device, std::string_view codeObject)
      : device(device), driver(device.driver), image(codeObject) {
    DeviceScope scope(driver, device.ordinal);
    SetUpScope setUp(driver);
    if (int result = driver.loadModule(&handle, image.data()))
      driver.fail(result, "load the kernel on the " + device.name);
  }

  ~Module() override {
    if (hasShutDown())
      return;
    try {
      DeviceScope scope(driver, device.ordinal);
      SetUpScope setUp(driver);
      driver.check(driver.unloadModule(handle), "unload the kernel");
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): none can hear.
    }
  }

  std::unique_ptr<DeviceFunction>
  getFunction(const std::string &name, const LaunchShape &shape) override {
    DeviceScope scope(driver, device.ordinal);
    SetUpScope setUp(driver);
    void *function = nullptr;
    if (int result = driver.getFunction(&function, handle, name.c_str()))
      driver.fail(result, "find the function '" + name + "'");
    return std::make_unique<Function>(device, function, shape);
  }

private:
  const HipDevice &device;
  const Driver &driver;
  /// HIP does not promise to copy it.
  std::string image;
  void *handle = nullptr;
};

HipDevice &HipDevice::get(int ordinal) {
  const Driver &driver = getDriver();
  return openOnce<HipDevice>(driver, "HIP", ordinal,
                             [&] { return new HipDevice(driver, ordinal); });
}

HipDevice::HipDevice(const Driver &driver, int ordinal)
    : driver(driver), ordinal(ordinal) {
  TcHipProperties properties;
  driver.check(tcDescribeHipGpu(&driver, ordinal, &properties),
               "describe the GPU");
  chip = properties.chip;
  // The name comes from a table that some installations lack.
  name = properties.name[0] ? properties.name : "AMD GPU";
  if (chip != "gfx942" && chip != "gfx950")
    throw Error("error: the " + name + " is " + chip +
                ", and of AMD's chips tilec has code only for gfx942 (MI300) "
                "and gfx950 (MI350)");
  processors = getAttribute(tcHipDeviceProcessors);
  mostSharedBytes = getAttribute(tcHipDeviceSharedBytes);
}

int HipDevice::getAttribute(int attribute) const {
  int value = 0;
  driver.check(driver.getDeviceAttribute(&value, attribute, ordinal),
               "describe the GPU");
  return value;
}

std::string HipDevice::getDriverName() const { return driver.name; }

bool HipDevice::isCapturing(Stream stream) {
  DeviceScope scope(driver, ordinal);
  int status = 0;
  if (driver.getCaptureStatus(stream, &status) == 0)
    return status != 0;
  // The default stream refuses to say while one that it waits for is captured.
  driver.takeLastError();
  return true;
}

std::shared_ptr<void> HipDevice::spareCaptures() {
  return std::make_shared<SetUpScope>(driver);
}

void HipDevice::copy(uint64_t to, uint64_t from, size_t bytes, Stream stream) {
  DeviceScope scope(driver, ordinal);
  driver.check(driver.copyOnDevice(to, from, bytes, stream), "copy on the GPU");
}

std::unique_ptr<Stopwatch> HipDevice::createStopwatch() {
  return std::make_unique<EventStopwatch<Driver, DeviceScope>>(
      driver, ordinal, tcHipStreamNonBlocking, tcHipCaptureRelaxed);
}

void *HipDevice::getPool() {
  std::call_once(poolMade, [&] { pool = tcCreateHipPool(&driver, ordinal); });
  return pool;
}

uint64_t HipDevice::allocate(size_t bytes, Stream stream) {
  DeviceScope scope(driver, ordinal);
  SetUpScope setUp(driver);
  bytes = std::max<size_t>(bytes, 1);
  uint64_t address = 0;
  if (int result = getPool()
                       ? driver.allocateFromPool(&address, bytes, pool, stream)
                       : driver.allocate(&address, bytes))
    driver.fail(result, "allocate " + std::to_string(bytes) + " bytes");
  return address;
}

void HipDevice::release(uint64_t address, Stream stream) {
  DeviceScope scope(driver, ordinal);
  SetUpScope setUp(driver);
  // Without a pool, HIP waits for the GPU before it frees anything.
  driver.check(getPool() ? driver.releaseToPool(address, stream)
                         : driver.release(address),
               "free memory");
}

void HipDevice::fillZero(uint64_t address, size_t bytes, Stream stream) {
  DeviceScope scope(driver, ordinal);
  driver.check(driver.fill(address, 0, bytes, stream), "clear memory");
}

void HipDevice::write(uint64_t address, std::span<const std::byte> data) {
  DeviceScope scope(driver, ordinal);
  driver.check(driver.copyToDevice(address, data.data(), data.size()),
               "copy to the GPU");
  synchronize(nullptr);
}

void HipDevice::read(uint64_t address, std::span<std::byte> data) {
  DeviceScope scope(driver, ordinal);
  driver.check(driver.copyToHost(data.data(), address, data.size()),
               "copy from the GPU");
}

void HipDevice::synchronize(Stream stream) {
  DeviceScope scope(driver, ordinal);
  driver.check(driver.synchronize(stream), "finish the kernel");
}

EncodedTensorMap HipDevice::encode(const TensorMap &) {
  throw Error("error: the " + name + " has no tensor maps");
}

std::unique_ptr<DeviceModule> HipDevice::load(std::string_view,
                                              std::string_view codeObject) {
  if (codeObject.empty())
    throw Error("error: code for " + chip +
                " must be linked by LLVM's ld.lld, and none was found; run "
                "'tilec doctor'");
  return std::make_unique<Module>(*this, codeObject);
}

} // namespace tilec::hip
