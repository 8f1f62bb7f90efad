#ifndef TILEC_RUNTIME_KERNEL_TENSORMAP_H
#define TILEC_RUNTIME_KERNEL_TENSORMAP_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilec {

/// A tensor and the box that one TMA instruction moves, innermost dimension
/// first. Loads outside `extents` give zeros.
struct TensorMap {
  static constexpr int kMaxRank = 5;

  uint64_t address = 0;
  /// 1, 2, 4 or 8. Copies move bits, so only reductions look at `kind`.
  uint32_t elementBytes = 0;
  enum class Kind : uint8_t { Unsigned, Signed, Float, BFloat };
  Kind kind = Kind::Unsigned;
  uint32_t rank = 0;
  std::array<uint64_t, kMaxRank> extents{};
  /// In bytes. The first is unused: that dimension is dense.
  std::array<uint64_t, kMaxRank> strides{};
  std::array<uint32_t, kMaxRank> box{};
  /// 0, 32, 64 or 128.
  uint32_t swizzleBytes = 0;

  bool operator==(const TensorMap &) const = default;
};

/// Throws an `Error` that names the first of the hardware's rules that `map`
/// breaks. The driver would only say that some value is invalid.
void validate(const TensorMap &map);

/// A `TensorMap` in a device's own form, to pass as a parameter.
struct alignas(128) EncodedTensorMap {
  std::array<std::byte, 128> bytes{};
};

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_TENSORMAP_H
