#ifndef TILEC_SIMULATOR_MEMORYPORT_H
#define TILEC_SIMULATOR_MEMORYPORT_H

#include "simulator/Launch.h"

namespace tilec::sim {

/// An address, checked and resolved.
struct Location {
  std::byte *data = nullptr;
  /// Null for memory that no other thread can write.
  Shadow *shadow = nullptr;
  /// Within the allocation, or the CTA's shared memory.
  size_t offset = 0;
  /// Set for shared memory.
  Cta *cta = nullptr;
  Space space = Space::Generic;
  /// In `space`.
  uint64_t address = 0;
};

/// The one way for an instruction to reach memory. It checks bounds and
/// alignment, looks for races, and counts sectors and bank conflicts.
class MemoryPort {
public:
  /// For ordinary accesses by the warp's current instruction.
  MemoryPort(Warp &warp, bool isWrite);
  /// For the accesses of an asynchronous operation that was issued at `pc`.
  MemoryPort(Warp &warp, bool isWrite, uint32_t pc, Agent agent, Time time,
             const Clock &atIssue);

  /// The accesses that follow are made by `lanes`.
  void setLanes(LaneMask lanes) {
    accessor.access.lanes = lanes;
    accessor.clock = &warp.clock.get(lanes);
    accessor.forget();
  }

  Location locate(Space space, uint64_t address, size_t size,
                  size_t alignment) const;
  void record(const Location &location, size_t size);
  /// Both of the above.
  std::byte *access(Space space, uint64_t address, size_t size,
                    size_t alignment) {
    Location location = locate(space, address, size, alignment);
    record(location, size);
    return location.data;
  }

  /// Locates and records an access to every rank's copy.
  std::vector<Location> accessCopies(uint64_t multicastAddress, size_t size);

  /// Notes what `lane` touches, for `countTraffic`.
  void noteTraffic(const Location &location, unsigned lane) {
    addresses[lane] = location.address;
    if (location.shadow)
      (location.cta ? sharedLanes : globalLanes) |= getLaneBit(lane);
  }
  /// Counts one request, in which each lane moved `size` bytes.
  void countTraffic(size_t size);
  void countSectors(uint64_t address, size_t size);

  [[noreturn]] void fail(std::string_view message) const;

  Warp &warp;
  Accessor accessor;
  /// Whose part of an access by the whole warp this is, if lanes run in step.
  std::optional<unsigned> laneInStep;

private:
  Location locateShared(Space space, uint64_t address, size_t size) const;
  Location locateGlobal(uint64_t address, size_t size) const;
  [[noreturn]] void failAccess(std::string_view fault, size_t size, Space space,
                               std::string_view cause) const;
  [[noreturn]] void report(const Conflict &conflict,
                           const Location &location) const;

  Lanes addresses;
  LaneMask sharedLanes = 0;
  LaneMask globalLanes = 0;
};

/// Such as "shared address 0x400 of CTA 1".
std::string describe(const Location &location);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_MEMORYPORT_H
