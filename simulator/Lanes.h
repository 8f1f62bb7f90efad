#ifndef TILEC_SIMULATOR_LANES_H
#define TILEC_SIMULATOR_LANES_H

#include <array>
#include <bit>
#include <cstdint>

namespace tilec::sim {

inline constexpr unsigned kWarpSize = 32;

/// One bit for each lane of a warp.
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

/// One register of a warp. Readers ignore the bits above their type's width.
using Lanes = std::array<uint64_t, kWarpSize>;

/// Where a warp finds a register, or a constant if negative.
using Slot = int32_t;

constexpr LaneMask getLaneBit(unsigned lane) { return LaneMask{1} << lane; }
constexpr unsigned getFirstLane(LaneMask mask) {
  return std::countr_zero(mask);
}
constexpr bool contains(LaneMask outer, LaneMask inner) {
  return (inner & ~outer) == 0;
}

/// `for (unsigned lane : EachLane(mask))` visits the set bits, lowest first.
class EachLane {
public:
  explicit EachLane(LaneMask mask) : mask(mask) {}
  EachLane begin() const { return *this; }
  static EachLane end() { return EachLane(0); }
  unsigned operator*() const { return getFirstLane(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const EachLane &) const = default;

private:
  LaneMask mask;
};

constexpr uint64_t getLowBits(uint64_t value, unsigned bits) {
  return bits >= 64 ? value : value & ((uint64_t{1} << bits) - 1);
}

constexpr int64_t extendSign(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_LANES_H
