#include "tools/tilec/Views.h"

#include "tilec/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <ranges>

using llvm::StringRef;

namespace tilec::cli {
namespace {

int64_t readInteger(StringRef text) {
  // Bounded, so that no sum or product of a view overflows.
  int32_t value = 0;
  if (text.trim().getAsInteger(10, value))
    throw Error("'" + text.str() + "' is not a 32-bit whole number");
  return value;
}

struct Slice {
  int64_t start, length, step;
};

Slice readSlice(StringRef text, int64_t extent) {
  auto [startText, rest] = text.split(':');
  auto [stopText, stepText] = rest.split(':');
  int64_t step = stepText.trim().empty() ? 1 : readInteger(stepText);
  if (step == 0)
    throw Error("a slice's step cannot be 0");
  int64_t lowest = step > 0 ? 0 : -1, highest = lowest + extent;
  auto readBound = [&](StringRef bound, int64_t otherwise) {
    if (bound.trim().empty())
      return otherwise;
    int64_t position = readInteger(bound);
    return std::clamp(position < 0 ? position + extent : position, lowest,
                      highest);
  };
  int64_t start = readBound(startText, step > 0 ? lowest : highest),
          stop = readBound(stopText, step > 0 ? highest : lowest);
  int64_t distance = step > 0 ? stop - start : start - stop;
  if (distance <= 0)
    return {0, 0, step};
  return {start, (distance - 1) / std::abs(step) + 1, step};
}

TensorView applyIndex(const TensorView &source, StringRef text) {
  TensorView view{.address = source.address, .type = source.type};
  auto add = [&](int64_t extent, int64_t stride) {
    if (view.rank == TensorView::kMaxRank)
      throw Error("it has too many dimensions");
    view.shape[view.rank] = extent;
    view.strides[view.rank++] = stride;
  };
  int dim = 0;
  for (StringRef entry : llvm::split(text, ',')) {
    entry = entry.trim();
    if (entry.consume_front("*")) {
      add(std::max<int64_t>(readInteger(entry), 0), 0);
      continue;
    }
    if (dim == source.rank)
      throw Error("it has too many indices for " + formatType(source));
    int64_t extent = source.shape[dim], stride = source.strides[dim++],
            start = 0;
    if (entry.contains(':')) {
      Slice slice = readSlice(entry, extent);
      start = slice.start;
      add(slice.length, slice.length > 1 ? stride * slice.step : stride);
    } else {
      start = readInteger(entry);
      start += start < 0 ? extent : 0;
      if (start < 0 || start >= extent)
        throw Error("the index " + entry.str() + " is outside " +
                    formatType(source));
    }
    view.address += start * stride * source.getElementBytes();
  }
  for (; dim < source.rank; ++dim)
    add(source.shape[dim], source.strides[dim]);
  return view;
}

llvm::SmallVector<int64_t> readIntegers(StringRef text) {
  llvm::SmallVector<int64_t> integers;
  for (StringRef entry : llvm::split(text, ','))
    integers.push_back(readInteger(entry));
  return integers;
}

/// As PyTorch's `unfold`: windows along one dimension, which may overlap.
TensorView applyWindows(TensorView view, StringRef text) {
  llvm::SmallVector<int64_t> given = readIntegers(text);
  if (given.size() != 3 || given[0] < 0 || given[0] >= view.rank ||
      given[1] < 1 || given[1] > view.shape[given[0]] || given[2] < 1 ||
      view.rank == TensorView::kMaxRank)
    throw Error("'unfold' takes a dimension of " + formatType(view) +
                ", a size that fits in it, and a positive step");
  int64_t &extent = view.shape[given[0]], &stride = view.strides[given[0]];
  view.shape[view.rank] = given[1];
  view.strides[view.rank++] = stride;
  extent = (extent - given[1]) / given[2] + 1;
  stride *= extent > 1 ? given[2] : 1;
  return view;
}

TensorView applyOrder(const TensorView &source, StringRef text) {
  llvm::SmallVector<int64_t> order = readIntegers(text);
  if (!std::ranges::is_permutation(order, std::views::iota(0, source.rank)))
    throw Error("'transpose' must list each dimension of " +
                formatType(source) + " once");
  TensorView view = source;
  for (int dim = 0; dim < source.rank; ++dim) {
    view.shape[dim] = source.shape[order[dim]];
    view.strides[dim] = source.strides[order[dim]];
  }
  return view;
}

} // namespace

TensorView applyViews(TensorView view, StringRef text) {
  while (!text.empty()) {
    if (text.consume_front(".T")) {
      std::reverse(view.shape.begin(), view.shape.begin() + view.rank);
      std::reverse(view.strides.begin(), view.strides.begin() + view.rank);
    } else if (text.contains(')') && text.consume_front(".transpose(")) {
      auto [order, rest] = text.split(')');
      view = applyOrder(view, order);
      text = rest;
    } else if (text.contains(')') && text.consume_front(".unfold(")) {
      auto [windows, rest] = text.split(')');
      view = applyWindows(view, windows);
      text = rest;
    } else if (text.starts_with("[") && text.contains(']')) {
      auto [index, rest] = text.drop_front().split(']');
      view = applyIndex(view, index);
      text = rest;
    } else {
      throw Error("'" + text.str() +
                  "' is not [...], .T, .transpose(...) or .unfold(...)");
    }
  }
  return view;
}

} // namespace tilec::cli
