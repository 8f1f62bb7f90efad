#include "runtime/platforms/Platforms.h"

#include "runtime/cuda/CudaDevice.h"
#include "runtime/hip/Driver.h"
#include "runtime/hip/HipDevice.h"

namespace tilec {

using cuda::CudaDevice;
using hip::HipDevice;

static constexpr std::array<Platform, 2> kPlatforms{
    {{.name = CudaDevice::kPlatformName,
      .maker = "NVIDIA",
      .deviceType = kDLCUDA,
      .defaultStream = 1,
      .visibilityVariable = "CUDA_VISIBLE_DEVICES",
      .typicalTarget = "sm_90a",
      .targetPrefix = "sm_",
      .hasRanks = true,
      .getStatus = []() -> DriverStatus {
        const cuda::Driver &driver = cuda::getDriver();
        return {driver.getName(), driver.version,  driver.problem,
                driver.cure,      driver.isAbsent, driver.deviceCount};
      },
      .open = [](int ordinal) -> GpuDevice & {
        return CudaDevice::get(ordinal);
      },
      .openFor = [](int ordinal, Stream stream) -> GpuDevice & {
        return CudaDevice::get(ordinal).inContextOf(stream);
      }},
     {.name = HipDevice::kPlatformName,
      .maker = "AMD",
      .deviceType = kDLROCM,
      .defaultStream = 0,
      .visibilityVariable = "HIP_VISIBLE_DEVICES",
      .typicalTarget = "gfx942",
      .targetPrefix = "gfx",
      .hasRanks = false,
      .getStatus = []() -> DriverStatus {
        const hip::Driver &driver = hip::getDriver();
        return {driver.name, std::nullopt,    driver.problem,
                driver.cure, driver.isAbsent, driver.deviceCount};
      },
      .open = [](int ordinal) -> GpuDevice & {
        return HipDevice::get(ordinal);
      },
      .openFor = [](int ordinal, Stream) -> GpuDevice & {
        return HipDevice::get(ordinal);
      }}}};

void Platform::requireRanks() const {
  if (!hasRanks)
    throw ValueError("error: kernels for several GPUs do not run on " +
                     std::string(maker) + "'s; use one GPU for each call");
}

std::span<const Platform> listPlatforms() { return kPlatforms; }

const Platform *findPlatform(std::string_view name) {
  for (const Platform &platform : kPlatforms)
    if (platform.name == name)
      return &platform;
  return nullptr;
}

const Platform &getPlatformOf(std::string_view target) {
  return *std::ranges::find_if(kPlatforms, [&](const Platform &platform) {
    return target.starts_with(platform.targetPrefix);
  });
}

bool runsOn(std::string_view target, std::string_view own) {
  return target == own || CudaDevice::carriesOver(target, own);
}

const Platform *findPresentPlatform() {
  for (const Platform &platform : kPlatforms)
    if (!platform.getStatus().isAbsent)
      return &platform;
  return nullptr;
}

std::optional<Residence> Residence::find(DLDevice device) {
  DLDeviceType type =
      device.device_type == kDLCUDAManaged ? kDLCUDA : device.device_type;
  for (const Platform &platform : kPlatforms)
    if (platform.deviceType == type && device.device_id >= 0)
      return Residence{&platform, device.device_id};
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost)
    return Residence();
  return std::nullopt;
}

} // namespace tilec
