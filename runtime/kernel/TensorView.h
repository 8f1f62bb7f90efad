#ifndef TILEC_RUNTIME_KERNEL_TENSORVIEW_H
#define TILEC_RUNTIME_KERNEL_TENSORVIEW_H

#include "runtime/kernel/Specialization.h"

#include <functional>
#include <optional>
#include <span>

namespace tilec {

/// Where a tensor's elements lie, in the memory of whichever device has them.
struct TensorView {
  static constexpr int kMaxRank = 8;

  /// Of the element whose indices are all zero.
  uint64_t address = 0;
  ElementType type = ElementType::F32;
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{};
  /// In elements, of any sign.
  std::array<int64_t, kMaxRank> strides{};
  /// It was allocated for the call, and holds whatever its memory did.
  bool isFresh = false;

  std::span<const int64_t> getShape() const {
    return {shape.data(), static_cast<size_t>(rank)};
  }
  int64_t getElementBytes() const { return getInfo(type).bytes; }
  bool isEmpty() const;

  /// Sets the strides of a dense tensor whose rows are padded to a multiple of
  /// `alignment` bytes, a power of two. Returns its size in bytes, unless that
  /// overflows.
  std::optional<int64_t> makeRowMajor(int64_t alignment = 1);
};

/// The bytes from a tensor's lowest element to the end of its highest, counted
/// from its address.
struct Footprint {
  int64_t begin = 0, end = 0;
};

/// Empty for an empty tensor, and nothing if an offset overflows.
std::optional<Footprint> getFootprint(const TensorView &tensor);

/// Whether two indices may name one element.
bool mayOverlapItself(const TensorView &tensor);

/// Calls `visit` on runs of bytes that together are `tensor`'s elements. A
/// dense tensor is one run, in whatever order its dimensions lie.
void forEachRun(
    const TensorView &tensor,
    const std::function<void(uint64_t address, size_t bytes)> &visit);

/// Finds what holds for `tensor`.
///
/// A stride that no element depends on, in an empty tensor or along an extent
/// of 1, is often reported as 0 or 1. It is first replaced by the one that a
/// dense tensor would have, so that such extents need no variants of their own.
TensorFacts deriveFacts(TensorView &tensor);

/// Makes one dimension of the first `count`, if the strides allow it. There
/// must be room for it if `count` is 0.
bool mergeLeading(TensorView &tensor, int count);

/// Such as `bf16[128, 64]`.
std::string formatType(const TensorView &tensor);

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_TENSORVIEW_H
