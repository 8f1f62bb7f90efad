#ifndef TILEC_COMPILER_TARGETS_AMD_WHOLETILE_H
#define TILEC_COMPILER_TARGETS_AMD_WHOLETILE_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::amd {

using namespace lower;

/// A tile as buffer instructions reach it: by a descriptor of its first
/// element, and offsets of 32 bits that are the same in every iteration. They
/// test no bound, so they are only for a tile that `isWhole`.
class WholeTile {
public:
  /// Whether `access` is one of plain spans.
  static bool suits(tile::AccessOpInterface access);

  WholeTile(ThreadBuilder &b, tile::AccessOpInterface access);

  /// Whether it lies inside its tensor and its lengths, and within 2 GB.
  Value isWhole() const;
  Value getDescriptor() const;
  /// The bytes from the first element to the one at `coordinates`.
  Value getOffset(ValueRange coordinates) const;
  Value getOffset(ArrayRef<int64_t> position) const;

  /// For any tile: an element's address, and whether it is there.
  std::pair<Value, Value> locate(ValueRange coordinates) const;

private:
  ThreadBuilder &b;
  tile::AccessOpInterface access;
  Value start, whole;
  /// In bytes, for each axis.
  Fragment strides;
};

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_WHOLETILE_H
