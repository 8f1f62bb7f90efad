#ifndef TILEC_RUNTIME_PLAN_DEVICE_H
#define TILEC_RUNTIME_PLAN_DEVICE_H

#include "runtime/kernel/TensorMap.h"
#include "runtime/support/CudaRelease.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tilec {

/// A `CUstream`. Devices that run each launch to its end ignore it.
using Stream = void *;

/// How one device function runs. Grids, clusters and CTAs are one-dimensional.
struct LaunchShape {
  uint32_t threads = 0;
  /// CTAs in each cluster.
  uint32_t clusterSize = 1;
  uint32_t sharedBytes = 0;
  /// The function executes `griddepcontrol.wait` before it touches global
  /// memory, so it may start while the launch before it drains.
  bool overlapsPrevious = false;
  /// Its CTAs may wait for each other, so none may start until all can.
  bool isCooperative = false;
};

class DeviceFunction {
public:
  virtual ~DeviceFunction() = default;

  /// How many clusters the device can run at one time.
  virtual uint32_t getResidentClusters() const = 0;

  /// `arguments` points at each parameter's bytes, as for `cuLaunchKernel`.
  virtual void launch(uint32_t clusters, std::span<void *const> arguments,
                      Stream stream) = 0;
};

class DeviceModule {
public:
  virtual ~DeviceModule() = default;

  /// The function must not outlive this module.
  virtual std::unique_ptr<DeviceFunction>
  getFunction(const std::string &name, const LaunchShape &shape) = 0;
};

/// Gives memory that is ordered with the work in `stream`, or throws an
/// `Error`.
class Allocator {
public:
  static constexpr uint64_t kAlignment = 256;

  virtual ~Allocator() = default;

  virtual uint64_t allocate(size_t bytes, Stream stream) = 0;
  virtual void release(uint64_t address, Stream stream) = 0;
};

/// Something that runs generated code: a GPU or the simulator. Every failure
/// is thrown as an `Error`.
class Device : public Allocator {
public:
  /// The best compilation target for this device, such as `sm_90a`.
  virtual std::string getTarget() const = 0;
  /// Higher for a target that suits it better, and 0 for one whose code it
  /// cannot run.
  virtual int rateTarget(std::string_view target) const {
    return target == getTarget() ? 2 : 1;
  }
  virtual uint32_t getProcessors() const = 0;
  // These two are for a GPU to answer.
  virtual uint32_t getMostSharedBytes() const { return UINT32_MAX; }
  virtual std::optional<CudaRelease> getDriverRelease() const {
    return std::nullopt;
  }

  virtual void fillZero(uint64_t address, size_t bytes, Stream stream) = 0;

  /// Both return when the copy is done.
  virtual void write(uint64_t address, std::span<const std::byte> data) = 0;
  virtual void read(uint64_t address, std::span<std::byte> data) = 0;

  virtual void synchronize(Stream stream) = 0;

  virtual EncodedTensorMap encode(const TensorMap &map) = 0;

  /// A GPU takes `cubin` where there is one that it can run, else `ptx`.
  virtual std::unique_ptr<DeviceModule> load(std::string_view ptx,
                                             std::string_view cubin) = 0;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLAN_DEVICE_H
