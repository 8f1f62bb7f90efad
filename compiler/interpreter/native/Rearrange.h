/// Moves elements between row-major tiles.

#ifndef TILEC_COMPILER_INTERPRETER_NATIVE_REARRANGE_H
#define TILEC_COMPILER_INTERPRETER_NATIVE_REARRANGE_H

#include "compiler/interpreter/native/Numbers.h"

#include <span>

namespace tilec::interpreter {

/// A tile as seen along one axis: the axes before it merged, and those after.
struct AxisView {
  size_t outer = 1, size = 1, inner = 1;

  AxisView(std::span<const int64_t> shape, size_t axis);

  size_t getCount() const { return outer * size * inner; }
  size_t getIndex(size_t before, size_t position, size_t after) const {
    return (((before * size) + position) * inner) + after;
  }
  /// Puts `value` in the positions from `length` on.
  void fillPast(int64_t length, Word value, Word *tile) const;
};

/// Makes position `i` of `result`, which has `shape`, from the element of
/// `source` at the sum of `i[axis] * strides[axis]`.
void copyStrided(const Word *source, std::span<const int64_t> strides,
                 std::span<const int64_t> shape, Word *result);

void fill(Word *tile, size_t count, Word value);

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_NATIVE_REARRANGE_H
