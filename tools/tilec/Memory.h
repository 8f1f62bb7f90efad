/// The host memory that the command line's tensors live in.

#ifndef TILEC_TOOLS_TILEC_MEMORY_H
#define TILEC_TOOLS_TILEC_MEMORY_H

#include "runtime/kernel/TensorView.h"

#include <bit>
#include <cstring>

namespace tilec::cli {

/// Zeroed bytes with a guard on either side, aligned as a device's would be.
class Block {
public:
  static constexpr size_t kGuardBytes = 512;

  explicit Block(size_t dataBytes);

  /// With the guards.
  std::span<std::byte> getBytes() { return {lines.front().bytes.data(), size}; }
  std::span<const std::byte> getBytes() const {
    return {lines.front().bytes.data(), size};
  }
  uint64_t getAddress() const { return std::bit_cast<uint64_t>(lines.data()); }

  void fillGuards(std::byte value);

private:
  struct alignas(256) Line {
    std::array<std::byte, 256> bytes;
  };
  size_t size;
  std::vector<Line> lines;
};

/// A tensor in one of several blocks. Its address counts from the block's
/// start, so that it serves for every copy of the block.
struct Tensor {
  size_t block = 0;
  TensorView view;

  /// The same tensor in a copy of its block that starts at `address`.
  TensorView at(uint64_t address) const {
    TensorView moved = view;
    moved.address += address;
    return moved;
  }
};

inline uint64_t loadElement(uint64_t address, int64_t bytes) {
  auto load = [&]<typename T>(T bits) {
    std::memcpy(&bits, std::bit_cast<const void *>(address), sizeof bits);
    return uint64_t{bits};
  };
  return bytes == 4   ? load(uint32_t{})
         : bytes == 2 ? load(uint16_t{})
         : bytes == 8 ? load(uint64_t{})
                      : load(uint8_t{});
}

inline void storeElement(uint64_t address, int64_t bytes, uint64_t bits) {
  std::memcpy(std::bit_cast<void *>(address), &bits, bytes);
}

/// Calls `visit` with the address of each element, in row-major order.
template <typename Visit>
void forEachElement(const TensorView &view, Visit &&visit) {
  if (view.isEmpty())
    return;
  std::array<int64_t, TensorView::kMaxRank> index{};
  int64_t bytes = view.getElementBytes();
  uint64_t address = view.address;
  for (int dim = 0; dim >= 0;) {
    visit(address);
    for (dim = view.rank - 1; dim >= 0; --dim) {
      address += view.strides[dim] * bytes;
      if (++index[dim] < view.shape[dim])
        break;
      address -= view.shape[dim] * view.strides[dim] * bytes;
      index[dim] = 0;
    }
  }
}

/// Floats are bell-shaped with mean 0 and variance 1, and integers are small.
void fillRandom(const TensorView &view, uint64_t seed);

/// The elements in row-major order, converted to `type`.
std::string gatherElements(const TensorView &view, ElementType type);

/// The type, the range and mean of the elements, and the first few of them.
std::string summarize(const TensorView &view);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_MEMORY_H
