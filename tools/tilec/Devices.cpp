#include "tools/tilec/Devices.h"

namespace tilec::cli {

const Platform &choosePlatform(std::string_view device) {
  const Platform *platform = findPlatform(device);
  if (!platform)
    platform = findPresentPlatform();
  return platform ? *platform : listPlatforms().front();
}

GpuDevice &openGpu(const Platform &platform, int ordinal,
                   std::string_view advice) {
  if (std::string problem = platform.getStatus().problem; !problem.empty())
    throw Error("error: there is no GPU to use: " + problem + "; " +
                std::string(advice) + ", or see 'tilec doctor'");
  return platform.open(ordinal);
}

} // namespace tilec::cli
