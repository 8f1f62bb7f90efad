#include "compiler/interpreter/native/Rearrange.h"

#include <algorithm>

namespace tilec::interpreter {

AxisView::AxisView(std::span<const int64_t> shape, size_t axis)
    : size(shape[axis]) {
  for (int64_t extent : shape.first(axis))
    outer *= extent;
  for (int64_t extent : shape.subspan(axis + 1))
    inner *= extent;
}

void AxisView::fillPast(int64_t length, Word value, Word *tile) const {
  size_t kept = std::clamp<int64_t>(length, 0, size);
  for (size_t before = 0; kept < size && before < outer; ++before)
    fill(tile + getIndex(before, kept, 0), (size - kept) * inner, value);
}

/// Returns the end of what it wrote.
static Word *copyAxes(const Word *source, std::span<const int64_t> strides,
                      std::span<const int64_t> shape, Word *result) {
  int64_t size = shape.front(), stride = strides.front();
  if (shape.size() == 1) {
    for (int64_t i = 0; i < size; ++i)
      result[i] = source[i * stride];
    return result + size;
  }
  for (int64_t i = 0; i < size; ++i)
    result = copyAxes(source + (i * stride), strides.subspan(1),
                      shape.subspan(1), result);
  return result;
}

void copyStrided(const Word *source, std::span<const int64_t> strides,
                 std::span<const int64_t> shape, Word *result) {
  copyAxes(source, strides, shape, result);
}

void fill(Word *tile, size_t count, Word value) {
  std::fill_n(tile, count, value);
}

} // namespace tilec::interpreter
