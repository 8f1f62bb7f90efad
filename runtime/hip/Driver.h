/// HIP, which is opened on first use. A process that keeps to other GPUs never
/// looks for it.

#ifndef TILEC_RUNTIME_HIP_DRIVER_H
#define TILEC_RUNTIME_HIP_DRIVER_H

#include "runtime/hip/c/Library.h"
#include "runtime/plan/Drivers.h"

#include <string>

namespace tilec::hip {

struct Driver : TcHip {
  /// Why there is no GPU to use, or empty. The entry points are then unusable.
  std::string problem, cure;
  /// The machine seems to have no GPU, rather than one that does not work.
  bool isAbsent = false;
  /// Such as `HIP 7.1`, if it is known.
  std::string name;
  int deviceCount = 0;

  /// HIP's words for `result`, then its name. It also clears the thread's last
  /// error, which PyTorch would take for that of its next launch.
  std::string explain(int result) const;

  /// Unless `result` is success, throws an `Error` that says that HIP could not
  /// do `action`.
  void check(int result, const char *action) const {
    if (result != 0)
      fail(result, action);
  }
  [[noreturn]] void fail(int result, const std::string &action) const;
};

/// Opens and starts HIP on the first call.
const Driver &getDriver();

/// Whether the process is exiting, so that HIP may have taken itself apart.
bool hasShutDown();

/// Makes a GPU this thread's current one, and later restores what was.
class DeviceScope {
public:
  DeviceScope(const Driver &driver, int device)
      : driver(driver), device(device) {
    driver.check(driver.getCurrentDevice(&outer), "find its current GPU");
    if (outer != device)
      driver.check(driver.setCurrentDevice(device),
                   "switch to the tensors' GPU");
  }
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;
  ~DeviceScope() {
    if (outer != device)
      driver.setCurrentDevice(outer);
  }

private:
  const Driver &driver;
  int device, outer = 0;
};

using SetUpScope = RelaxedCapture<Driver, tcHipCaptureRelaxed>;

} // namespace tilec::hip

#endif // TILEC_RUNTIME_HIP_DRIVER_H
