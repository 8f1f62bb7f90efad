#ifndef TILEC_TOOLS_TILEC_DEVICES_H
#define TILEC_TOOLS_TILEC_DEVICES_H

#include "runtime/platforms/Platforms.h"

namespace tilec::cli {

/// The platform that `--device` names. For any other word, the first that has a
/// GPU, or else the first of all.
const Platform &choosePlatform(std::string_view device);

/// Gives `advice` if the platform has no GPU that works.
GpuDevice &openGpu(const Platform &platform, int ordinal,
                   std::string_view advice);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_DEVICES_H
