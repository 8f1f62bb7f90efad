#include "runtime/cuda/Driver.h"

#include "tilec/Error.h"

#include <dlfcn.h>

namespace tilec::cuda {

static void startDriver(Driver &driver) {
  // A toolkit has a stub of the driver, for programs to link with.
  constexpr Result kStub = 34, kNoDevice = 100;
  Result result = driver.init(0);
  if (result == 0)
    result = driver.getDeviceCount(&driver.deviceCount);
  if (result == 0 && driver.deviceCount > 0)
    return;
  driver.isAbsent = result == 0 || result == kStub || result == kNoDevice;
  driver.problem = result == 0
                       ? "NVIDIA's driver finds none"
                       : "NVIDIA's driver says: " + driver.explain(result);
  driver.cure =
      driver.isAbsent
          ? "check 'nvidia-smi' and CUDA_VISIBLE_DEVICES"
          : "check 'nvidia-smi', and restart the machine if the driver "
            "has just been upgraded";
}

static Driver openDriver() {
  Driver driver;
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    driver.isAbsent = true;
    driver.problem = "NVIDIA's driver (libcuda.so.1) is not installed";
    driver.cure =
        "install the driver, or start the container with '--gpus all'";
    return driver;
  }
  const char *missing = nullptr;
#define TILEC_SEEK(name, symbol, ...)                                          \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #symbol));
#define TILEC_FIND(name, symbol, ...)                                          \
  TILEC_SEEK(name, symbol)                                                     \
  missing = driver.name ? missing : #symbol;
  TILEC_CUDA_FUNCTIONS(TILEC_FIND)
  TILEC_CUDA_MULTICAST_FUNCTIONS(TILEC_SEEK)
  TILEC_CUDA_GREEN_FUNCTIONS(TILEC_SEEK)
#undef TILEC_FIND
#undef TILEC_SEEK
  if (int version = 0; driver.getVersion && driver.getVersion(&version) == 0)
    driver.version = {version / 1000, version % 1000 / 10};
  if (driver.version && driver.version < kOldestCuda)
    driver.problem = "NVIDIA's driver is for CUDA " + driver.version->format() +
                     ", and tilec needs " + kOldestCuda.format();
  else if (missing)
    driver.problem = std::string("NVIDIA's driver lacks ") + missing;
  if (driver.problem.empty())
    startDriver(driver);
  else
    driver.cure = "install version 525 of the driver, or a later one";
  return driver;
}

const Driver &getDriver() {
  // Never destroyed: kernels that are static objects unload after it would be.
  static const Driver &driver = *new Driver(openDriver());
  return driver;
}

std::string Driver::explain(Result result) const {
  const char *name = nullptr, *text = nullptr;
  if (getErrorName(result, &name) != 0 || getErrorString(result, &text) != 0)
    return "error " + std::to_string(result);
  return std::string(text) + " (" + name + ")";
}

void Driver::fail(Result result, const std::string &action) const {
  throw Error("error: CUDA could not " + action + ": " + explain(result));
}

} // namespace tilec::cuda
