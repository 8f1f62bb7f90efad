#include "runtime/cuda/Driver.h"

#include "tilec/Error.h"

#include <dlfcn.h>

namespace tilec::cuda {

static Driver openDriver() {
  Driver driver;
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    driver.problem = "NVIDIA's driver (libcuda.so.1) is not installed";
    return driver;
  }
  auto find = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (!function && driver.problem.empty())
      driver.problem = std::string("NVIDIA's driver is older than CUDA 12, and "
                                   "lacks ") +
                       symbol;
  };
#define TILEC_FIND(name, symbol, ...) find(driver.name, #symbol);
  TILEC_CUDA_FUNCTIONS(TILEC_FIND)
#undef TILEC_FIND
#define TILEC_SEEK(name, symbol, ...)                                          \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #symbol));
  TILEC_CUDA_MULTICAST_FUNCTIONS(TILEC_SEEK)
  TILEC_CUDA_GREEN_FUNCTIONS(TILEC_SEEK)
#undef TILEC_SEEK
  if (!driver.problem.empty())
    return driver;

  Result result = driver.init(0);
  if (result == 0)
    result = driver.getDeviceCount(&driver.deviceCount);
  if (result != 0)
    driver.problem = "NVIDIA's driver says: " + driver.explain(result);
  else if (driver.deviceCount == 0)
    driver.problem = "NVIDIA's driver finds none";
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
