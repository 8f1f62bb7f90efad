#include "simulator/GlobalMemory.h"

#include "simulator/Simulator.h"
#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>
#include <cstring>

namespace tilec::sim {

static constexpr uint64_t kGap = uint64_t{1} << 24;
static constexpr uint64_t kAlignment = 256;

uint64_t GlobalMemory::allocate(size_t bytes) {
  // Aligned no better than `Device` promises.
  uint64_t address = nextAddress + kAlignment;
  Allocation &allocation =
      allocations.try_emplace(address, address, bytes).first->second;
  nextAddress = alignUp(address + bytes, kGap) + kGap;
  // New memory is not zero on a GPU. These bytes are NaN in most float types;
  // huge allocations stay untouched, so that they can be used sparsely.
  std::memset(allocation.data.getData(), 0xff, std::min(bytes, kGap));
  return address;
}

void GlobalMemory::release(uint64_t address) {
  recent = nullptr;
  if (!allocations.erase(address))
    throw Error(formatText(
        "error: cannot release {:#x}: no allocation starts there", address));
}

Allocation *GlobalMemory::search(uint64_t address, size_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin() ||
      !std::prev(after)->second.holds(address, bytes))
    return nullptr;
  return recent = &std::prev(after)->second;
}

std::byte *GlobalMemory::getBytes(uint64_t address, size_t bytes) {
  Allocation *allocation = find(address, bytes);
  if (!allocation)
    throw Error(formatText("error: a copy of {} bytes is out of bounds: {}",
                           bytes, describe(address)));
  return allocation->data.getData() + (address - allocation->address);
}

std::string GlobalMemory::describe(uint64_t address) const {
  if (address / kMulticastOffset == 1)
    return formatText("{:#x} is a multicast address, which only multimem takes",
                      address);
  auto after = allocations.upper_bound(address + kGap / 2);
  if (after != allocations.begin()) {
    const Allocation &near = std::prev(after)->second;
    auto offset =
        static_cast<int64_t>(address - near.address - near.guardBytes);
    if (offset < static_cast<int64_t>(near.data.getSize() + kGap / 2))
      return formatText("{:#x} is byte {} of an allocation of {} bytes",
                        address, offset,
                        near.data.getSize() - 2 * near.guardBytes);
  }
  return formatText("{:#x} is near no allocation", address);
}

void GlobalMemory::forgetAccesses() {
  for (auto &[address, allocation] : allocations)
    allocation.shadow.reset();
}

} // namespace tilec::sim
