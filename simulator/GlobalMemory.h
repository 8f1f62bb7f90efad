#ifndef TILEC_SIMULATOR_GLOBALMEMORY_H
#define TILEC_SIMULATOR_GLOBALMEMORY_H

#include "simulator/AddressMap.h"
#include "simulator/Shadow.h"

#include <map>
#include <string>

namespace tilec::sim {

struct Allocation {
  Allocation(uint64_t address, size_t bytes) : address(address), data(bytes) {}

  bool holds(uint64_t start, size_t bytes) const {
    return start - address <= data.getSize() &&
           bytes <= data.getSize() - (start - address);
  }

  /// Whether bytes that it holds lie clear of its guards.
  bool admits(uint64_t start, size_t bytes) const {
    return start - address >= guardBytes &&
           start - address + bytes + guardBytes <= data.getSize();
  }

  uint64_t address;
  ZeroedBuffer data;
  /// At each end, and only for the host.
  size_t guardBytes = 0;
  /// If it holds a copy for each rank, the bytes from one to the next.
  size_t rankBytes = 0;
  unsigned ranks = 0;
  /// From the first access by a launch to the end of its `Node`.
  std::optional<Shadow> shadow;
};

/// Addresses are never used twice and allocations lie far apart, so that a
/// stray access meets nothing.
class GlobalMemory {
public:
  uint64_t allocate(size_t bytes);
  void release(uint64_t address);

  /// The allocation that holds all these bytes, if any.
  Allocation *find(uint64_t address, size_t bytes) {
    return recent && recent->holds(address, bytes) ? recent
                                                   : search(address, bytes);
  }

  /// For the host, which gets an `Error` if the bytes are not allocated.
  std::byte *getBytes(uint64_t address, size_t bytes);

  /// Says where an address lies, for a report that it is out of bounds.
  std::string describe(uint64_t address) const;

  /// Everything that has happened is ordered before all that follows.
  void forgetAccesses();

private:
  Allocation *search(uint64_t address, size_t bytes);

  std::map<uint64_t, Allocation> allocations;
  Allocation *recent = nullptr;
  uint64_t nextAddress = kGlobalStart;
};

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_GLOBALMEMORY_H
