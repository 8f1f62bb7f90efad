#ifndef TILEC_COMPILER_TARGETS_AMD_BANKS_H
#define TILEC_COMPILER_TARGETS_AMD_BANKS_H

#include "compiler/lower/ThreadBuilder.h"
#include "compiler/targets/amd/Gpu.h"

namespace tilec::amd {

/// A tile on its way to or from LDS.
struct LdsAccess {
  tilegpu::Layout layout;
  tilegpu::BufferType buffer;
  bool isWrite;

  /// What one instruction moves for a lane.
  int64_t getLaneBytes() const;
};

/// The swizzle that `buffer` has by its type.
lower::Swizzle getUsualSwizzle(tilegpu::BufferType buffer);

/// With the layout in which lanes point, if that is not the one that they get.
LdsAccess getAsIssued(const Gpu &gpu, LdsAccess access);

/// By the table of which lanes LDS serves together.
BufferTraffic countTraffic(const Gpu &gpu, const LdsAccess &access,
                           const lower::Swizzle &swizzle);

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_BANKS_H
