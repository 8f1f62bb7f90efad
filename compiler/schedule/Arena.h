#ifndef TILEC_COMPILER_SCHEDULE_ARENA_H
#define TILEC_COMPILER_SCHEDULE_ARENA_H

#include "dialects/tilegpu/TileGPUOps.h"

#include <map>

namespace tilec {

/// Places leases in the lowest bytes, or columns, that are free for all their
/// time.
class Arena {
public:
  /// The lease's offset. None if it would end past `limit`.
  std::optional<int64_t> place(const tilegpu::Lease &lease,
                               int64_t limit = INT64_MAX) {
    int64_t offset = 0;
    for (const auto &[start, other] : leases) {
      if (other.lastTime < lease.firstTime || lease.lastTime < other.firstTime)
        continue;
      if (offset + lease.footprint.bytes <= start)
        break;
      offset = std::max(offset,
                        lease.footprint.alignUp(start + other.footprint.bytes));
    }
    if (offset + lease.footprint.bytes > limit)
      return std::nullopt;
    size = std::max(size, offset + lease.footprint.bytes);
    leases.emplace(offset, lease);
    return offset;
  }

  int64_t getSize() const { return size; }

private:
  /// By offset.
  std::multimap<int64_t, tilegpu::Lease> leases;
  int64_t size = 0;
};

} // namespace tilec

#endif // TILEC_COMPILER_SCHEDULE_ARENA_H
