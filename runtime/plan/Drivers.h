/// What the makers' drivers have in common.

#ifndef TILEC_RUNTIME_PLAN_DRIVERS_H
#define TILEC_RUNTIME_PLAN_DRIVERS_H

#include "tilec/Error.h"

#include <atomic>
#include <mutex>
#include <string>

namespace tilec {

/// The one `Gpu` for `ordinal`, which `create` makes at its first use. Messages
/// call the driver `name`.
template <typename Gpu, typename Driver, typename Create>
Gpu &openOnce(const Driver &driver, const char *name, int ordinal,
              Create create) {
  if (!driver.problem.empty())
    throw Error("error: there is no GPU to use: " + driver.problem + "; " +
                driver.cure);
  if (ordinal < 0 || ordinal >= driver.deviceCount)
    throw Error("error: there is no GPU " + std::to_string(ordinal) + "; " +
                name + " finds " + std::to_string(driver.deviceCount));
  static auto *devices = new std::atomic<Gpu *>[driver.deviceCount] {};
  std::atomic<Gpu *> &device = devices[ordinal];
  if (!device) {
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    if (!device)
      device = create();
  }
  return *device;
}

/// Lets this thread set things up while a stream is being captured, which would
/// otherwise end the capture with an error.
template <typename Driver, int RelaxedMode>
class RelaxedCapture {
public:
  explicit RelaxedCapture(const Driver &driver) : driver(driver) {
    swapped = driver.exchangeCaptureMode(&mode) == 0;
  }
  RelaxedCapture(const RelaxedCapture &) = delete;
  RelaxedCapture &operator=(const RelaxedCapture &) = delete;
  ~RelaxedCapture() {
    if (swapped)
      driver.exchangeCaptureMode(&mode);
  }

private:
  const Driver &driver;
  int mode = RelaxedMode;
  bool swapped = false;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_DRIVERS_H
