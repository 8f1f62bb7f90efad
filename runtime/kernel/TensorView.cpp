#include "runtime/kernel/TensorView.h"

#include "runtime/kernel/TensorMap.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace tilec {

/// The widest access, and what TMA needs.
static constexpr int64_t kFullAlignment = 16;

bool TensorView::isEmpty() const {
  return std::ranges::find(getShape(), 0) != getShape().end();
}

std::optional<int64_t> TensorView::makeRowMajor(int64_t alignment) {
  int64_t bytes = getElementBytes();
  for (int dim = rank - 1; dim >= 0; --dim) {
    strides[dim] = bytes >> std::countr_zero<uint64_t>(getElementBytes());
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(shape[dim], 1),
                               &bytes) ||
        __builtin_add_overflow(bytes, alignment - 1, &bytes))
      return std::nullopt;
    bytes &= -alignment;
  }
  return isEmpty() ? 0 : bytes;
}

std::optional<Footprint> getFootprint(const TensorView &tensor) {
  if (tensor.isEmpty())
    return Footprint{};
  Footprint footprint{0, tensor.getElementBytes()};
  for (int dim = 0; dim < tensor.rank; ++dim) {
    int64_t reach = 0;
    int64_t &side = tensor.strides[dim] < 0 ? footprint.begin : footprint.end;
    if (__builtin_mul_overflow(tensor.shape[dim] - 1, tensor.strides[dim],
                               &reach) ||
        __builtin_mul_overflow(reach, tensor.getElementBytes(), &reach) ||
        __builtin_add_overflow(side, reach, &side))
      return std::nullopt;
  }
  int64_t size = 0;
  if (__builtin_sub_overflow(footprint.end, footprint.begin, &size))
    return std::nullopt;
  return footprint;
}

bool mayOverlapItself(const TensorView &tensor) {
  if (tensor.isEmpty())
    return false;
  // Each step must clear all that the smaller steps can reach.
  for (int dim = 0; dim < tensor.rank; ++dim) {
    if (tensor.shape[dim] == 1)
      continue;
    int64_t step = std::abs(tensor.strides[dim]), reach = 0;
    for (int other = 0; other < tensor.rank; ++other)
      if (other != dim && tensor.shape[other] > 1 &&
          std::abs(tensor.strides[other]) <= step)
        reach += std::abs(tensor.strides[other]) * (tensor.shape[other] - 1);
    if (step <= reach)
      return true;
  }
  return false;
}

void forEachRun(const TensorView &tensor,
                const std::function<void(uint64_t, size_t)> &visit) {
  if (tensor.isEmpty())
    return;
  TensorView runs = tensor;
  int64_t length = 1;
  for (int dim = 0; dim < runs.rank; ++dim) {
    if (runs.shape[dim] > 1 && runs.strides[dim] == length) {
      length *= std::exchange(runs.shape[dim], 1);
      dim = -1;
    }
  }
  int64_t count = 1, size = tensor.getElementBytes();
  for (int64_t extent : runs.getShape())
    count *= extent;
  for (int64_t run = 0; run < count; ++run) {
    int64_t offset = 0, rest = run;
    for (int dim = 0; dim < runs.rank; rest /= runs.shape[dim++])
      offset += rest % runs.shape[dim] * runs.strides[dim];
    visit(tensor.address + (offset * size), length * size);
  }
}

static bool isStrideIdle(const TensorView &tensor, int dim) {
  return tensor.shape[dim] == 1 || tensor.isEmpty();
}

static int findUnitDim(const TensorView &tensor) {
  for (int dim = tensor.rank - 1; dim >= 0; --dim)
    if (tensor.strides[dim] == 1)
      return dim;
  for (int dim = tensor.rank - 1; dim >= 0; --dim)
    if (isStrideIdle(tensor, dim))
      return dim;
  return -1;
}

/// The stride that `dim` has if it steps over the dimension after it.
static int64_t getDenseStride(const TensorView &tensor, int dim) {
  int64_t stride = 0;
  if (dim + 1 == tensor.rank ||
      __builtin_mul_overflow(tensor.strides[dim + 1], tensor.shape[dim + 1],
                             &stride) ||
      stride < 1)
    return kFullAlignment;
  return stride;
}

TensorFacts deriveFacts(TensorView &tensor) {
  TensorFacts facts;
  facts.unitDim = findUnitDim(tensor);
  auto elementBytes = static_cast<uint64_t>(tensor.getElementBytes());
  if (facts.unitDim < 0) {
    // Elements are reached one by one, so more would only multiply variants.
    facts.alignment = static_cast<int>(elementBytes);
    return facts;
  }

  uint64_t offsets = tensor.address | kFullAlignment;
  bool withinLimits = tensor.rank <= TensorMap::kMaxRank;
  for (int dim = tensor.rank - 1; dim >= 0; --dim) {
    int64_t &stride = tensor.strides[dim];
    withinLimits &= tensor.shape[dim] < int64_t{1} << 30;
    if (dim == facts.unitDim) {
      stride = 1;
      continue;
    }
    if (stride <= 1 && isStrideIdle(tensor, dim))
      stride = getDenseStride(tensor, dim);
    offsets |= stride * elementBytes;
    withinLimits &=
        stride > 0 && stride < int64_t{1}
                                   << (40 - std::countr_zero(elementBytes));
  }
  facts.alignment = 1 << std::countr_zero(offsets);
  facts.wholeRows =
      tensor.rank > 1 &&
      (tensor.shape[facts.unitDim] * elementBytes & (facts.alignment - 1)) == 0;
  facts.mappable = withinLimits && facts.alignment == kFullAlignment;
  return facts;
}

std::string formatType(const TensorView &tensor) {
  std::string text = std::string(getInfo(tensor.type).name) + "[";
  for (int dim = 0; dim < tensor.rank; ++dim)
    text += (dim ? ", " : "") + std::to_string(tensor.shape[dim]);
  return text + "]";
}

} // namespace tilec
