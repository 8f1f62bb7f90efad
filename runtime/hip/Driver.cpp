#include "runtime/hip/Driver.h"

#include "tilec/Error.h"

#include <atomic>

namespace tilec::hip {

static std::atomic<bool> isExiting;

static void startDriver(Driver &driver) {
  int result = driver.getDeviceCount(&driver.deviceCount);
  if (result == 0 && driver.deviceCount > 0) {
    // Handlers run last first, so this one runs before HIP's own.
    std::atexit([] { isExiting = true; });
    return;
  }
  driver.isAbsent =
      result == 0 || result == tcHipNoDevice || result == tcHipInvalidDevice;
  driver.problem =
      result == 0 ? "HIP finds none" : "HIP says: " + driver.explain(result);
  driver.cure = "check 'rocminfo', HIP_VISIBLE_DEVICES, and that you may use "
                "/dev/kfd and /dev/dri";
}

static Driver openDriver() {
  Driver driver{};
  void *library = tcFindHip();
  if (!library) {
    driver.isAbsent = true;
    driver.problem = "AMD's HIP (libamdhip64.so) is not installed";
    driver.cure = "install ROCm 6 or 7, or set ROCM_PATH to where it is";
    return driver;
  }
  if (const char *missing = tcBindHip(library, &driver)) {
    // Releases that are too old for these chips are common on other machines.
    driver.isAbsent = true;
    driver.problem = std::string("AMD's HIP lacks ") + missing;
    driver.cure = "install ROCm 6 or 7";
    return driver;
  }
  if (int version = 0; driver.getVersion(&version) == 0)
    driver.name = "HIP " + std::to_string(version / tcHipMajor) + "." +
                  std::to_string(version % tcHipMajor / tcHipMinor);
  startDriver(driver);
  return driver;
}

const Driver &getDriver() {
  // Never destroyed: kernels that are static objects unload after it would be.
  static const Driver &driver = *new Driver(openDriver());
  return driver;
}

bool hasShutDown() { return isExiting; }

std::string Driver::explain(int result) const {
  takeLastError();
  return std::string(getErrorString(result)) + " (" + getErrorName(result) +
         ")";
}

void Driver::fail(int result, const std::string &action) const {
  throw Error("error: HIP could not " + action + ": " + explain(result));
}

} // namespace tilec::hip
