/// The list of the ways to reach a GPU. None opens its driver until it is asked
/// for its status or for a GPU.

#ifndef TILEC_RUNTIME_PLATFORMS_PLATFORMS_H
#define TILEC_RUNTIME_PLATFORMS_PLATFORMS_H

#include "runtime/plan/Dispatcher.h"
#include "runtime/plan/GpuDevice.h"

#include <dlpack/dlpack.h>

namespace tilec {

struct DriverStatus {
  /// Such as `CUDA 13.0`, if it is known.
  std::string name;
  std::optional<CudaRelease> release;
  /// Why there is no GPU to use, or empty.
  std::string problem, cure;
  /// The machine seems to have no such GPU, rather than one that does not work.
  bool isAbsent = false;
  int deviceCount = 0;
};

struct Platform {
  /// As `--device` has it.
  std::string_view name;
  std::string_view maker;
  /// What DLPack calls its GPUs.
  DLDeviceType deviceType;
  /// And their default stream.
  int64_t defaultStream;
  /// The variable that picks which GPUs a process sees.
  std::string_view visibilityVariable;
  std::string_view typicalTarget;
  /// What the names of its targets start with.
  std::string_view targetPrefix;
  bool hasRanks;
  DriverStatus (*getStatus)();
  GpuDevice &(*open)(int ordinal);
  /// The same GPU, as the work in `stream` has it.
  GpuDevice &(*openFor)(int ordinal, Stream stream);

  /// Throws an `Error` unless it `hasRanks`.
  void requireRanks() const;
};

std::span<const Platform> listPlatforms();
/// Null if there is no such one.
const Platform *findPlatform(std::string_view name);
const Platform &getPlatformOf(std::string_view target);
/// Whether code for `target` runs on a GPU whose best is `own`.
bool runsOn(std::string_view target, std::string_view own);
/// The first that this machine seems to have a GPU of, or null. It leaves the
/// drivers of later ones alone.
const Platform *findPresentPlatform();

/// Where a tensor is.
struct Residence {
  /// Null for the CPU.
  const Platform *platform = nullptr;
  int ordinal = kCpu;

  /// Nothing if it is neither the CPU nor a platform's GPU.
  static std::optional<Residence> find(DLDevice device);
  DLDevice toDLPack() const {
    return platform ? DLDevice{platform->deviceType, ordinal}
                    : DLDevice{kDLCPU, 0};
  }
  bool operator==(const Residence &) const = default;
};

} // namespace tilec

#endif // TILEC_RUNTIME_PLATFORMS_PLATFORMS_H
