#include "runtime/kernel/TensorView.h"

#include "runtime/kernel/c/Tensors.h"

#include <utility>

namespace tilec {

static TcShape toC(const TensorView &tensor) {
  return {tensor.shape.data(), tensor.rank, getInfo(tensor.type).bytes};
}

bool TensorView::isEmpty() const { return tcIsEmpty(toC(*this)); }

std::optional<int64_t> TensorView::makeRowMajor(int64_t alignment) {
  int64_t bytes = tcMakeRowMajor(toC(*this), strides.data(), alignment);
  return bytes < 0 ? std::nullopt : std::optional(bytes);
}

std::optional<Footprint> getFootprint(const TensorView &tensor) {
  Footprint footprint;
  if (!tcFindFootprint(toC(tensor), tensor.strides.data(), &footprint.begin,
                       &footprint.end))
    return std::nullopt;
  return footprint;
}

bool mayOverlapItself(const TensorView &tensor) {
  return tcMayOverlapItself(toC(tensor), tensor.strides.data());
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

TensorFacts deriveFacts(TensorView &tensor) {
  auto [unitDim, alignment, wholeRows, mappable] =
      tcDeriveFacts(toC(tensor), tensor.strides.data(), tensor.address);
  return {unitDim, alignment, wholeRows != 0, mappable != 0};
}

bool mergeLeading(TensorView &tensor, int count) {
  if (!tcMergeLeading(tensor.rank, count, tensor.shape.data(),
                      tensor.strides.data()))
    return false;
  tensor.rank += 1 - count;
  return true;
}

std::string formatType(const TensorView &tensor) {
  std::string text = std::string(getInfo(tensor.type).name) + "[";
  for (int dim = 0; dim < tensor.rank; ++dim)
    text += (dim ? ", " : "") + std::to_string(tensor.shape[dim]);
  return text + "]";
}

} // namespace tilec
