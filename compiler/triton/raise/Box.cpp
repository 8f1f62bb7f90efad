#include "compiler/triton/raise/Placement.h"

#include "runtime/kernel/TensorView.h"

using namespace mlir;

namespace tilec::triton {
namespace {

/// A tensor map's strides are below 2^40 bytes.
constexpr double kLongestStride = 0x1p36;

class BoxBuilder {
public:
  BoxBuilder(Symbols &symbols, const Pattern &pattern)
      : symbols(symbols), proof(symbols.proof), pattern(pattern),
        rest(pattern.rest) {
    box.comparisons = pattern.comparisons;
  }

  std::optional<Placement> build(const Memory &memory);

private:
  /// A dimension, and what the mask says of the indices in it.
  struct Draft {
    Polynomial stride, index;
    int64_t axis = -1;
    std::optional<Polynomial> first = {}, end = {};
  };

  Draft takeLimits(int64_t axis);
  void takeMultiples(Draft &draft);
  SmallVector<Draft> takeRest();
  LogicalResult finish(const Draft &draft);
  void assumeDisjoint();

  Symbols &symbols;
  Proof &proof;
  const Pattern &pattern;
  /// What no dimension has taken yet.
  Polynomial rest;
  Placement box;
};

} // namespace

/// A limit `i + start < end` is an edge if `start` is in the address too.
BoxBuilder::Draft BoxBuilder::takeLimits(int64_t axis) {
  Draft draft{pattern.strides[axis], 0, axis};
  auto take = [&](auto find, std::optional<Polynomial> &edge) {
    llvm::erase_if(box.comparisons, [&](const Comparison &comparison) {
      std::optional<Polynomial> limit = find(symbols, comparison, axis);
      if (!limit || edge)
        return false;
      Polynomial start = symbols.selectDevice(*limit) * -1;
      if (draft.end ? start != draft.index
                    : !rest.contains(start * draft.stride))
        return false;
      if (!draft.end)
        rest -= start * draft.stride;
      draft.index = start;
      edge = *limit + start;
      return true;
    });
  };
  take(findUpperLimit, draft.end);
  take(findLowerLimit, draft.first);
  return draft;
}

void BoxBuilder::takeMultiples(Draft &draft) {
  if (draft.first || draft.end)
    return;
  for (const auto &[factor, variable] : symbols.collect(rest)) {
    std::optional<Polynomial> steps = factor.divide(draft.stride);
    if (steps && steps->getConstant() && symbols.getAxes(variable) == 0) {
      draft.index += *steps * variable;
      rest -= factor * variable;
    }
  }
}

/// Terms whose factors differ only by a constant share a dimension.
SmallVector<BoxBuilder::Draft> BoxBuilder::takeRest() {
  SmallVector<Draft> added;
  for (const auto &[factor, variable] : symbols.collect(rest)) {
    Draft *shared = llvm::find_if(added, [&](const Draft &draft) {
      return factor.divide(draft.stride).value_or(variable).getConstant() ||
             draft.stride.divide(factor).value_or(variable).getConstant();
    });
    int64_t sign = factor.getTerms().rbegin()->second < 0 ? -1 : 1;
    if (shared == added.end()) {
      added.push_back({factor * sign, variable * sign});
    } else if (auto steps = factor.divide(shared->stride)) {
      shared->index += *steps * variable;
    } else if (auto scale = shared->stride.divide(factor * sign)) {
      *shared = {factor * sign, (shared->index * *scale) + (variable * sign)};
    }
    rest -= factor * variable;
  }
  // Axes that no span and no term runs along can only be a gather's.
  if ((pattern.kept & ~pattern.spans) != 0 && added.empty())
    added.push_back({symbols.getDivisor(0), 0});
  return added;
}

LogicalResult BoxBuilder::finish(const Draft &draft) {
  Interval range = symbols.bound(draft.index);
  if (!range.isTight() &&
      (!draft.end || (!draft.first && range.low.getConstant() != 0)))
    return failure();
  int64_t divisor = symbols.getDivisor(draft.index);
  Polynomial first = draft.first
                         ? *draft.first
                         : symbols.adopt(range.low.toInteger(), divisor);
  Polynomial end =
      draft.end ? *draft.end
                : symbols.adopt(range.high.toInteger(), divisor) +
                      (draft.axis < 0 ? 1 : symbols.getShape()[draft.axis]);
  box.dims.push_back(
      {draft.stride, end - first, draft.index - first, draft.axis});
  box.origin += draft.stride * first;
  return success();
}

/// Later passes take different indices of a tensor that is written for
/// different elements.
void BoxBuilder::assumeDisjoint() {
  TileBuilder &b = proof.b;
  for (auto [number, one] : llvm::enumerate(box.dims)) {
    for (const Placement::Dim &other : ArrayRef(box.dims).take_front(number)) {
      auto isInside = [&](const auto &inner, const auto &outer) {
        Bound extent = symbols.evaluate(inner.extent);
        return b.bitOr(extent <= 1, extent * symbols.evaluate(inner.stride) <=
                                        symbols.evaluate(outer.stride));
      };
      proof.assume(b.bitOr(isInside(one, other), isInside(other, one)));
    }
  }
}

std::optional<Placement> BoxBuilder::build(const Memory &memory) {
  SmallVector<Draft> spans;
  for (int64_t axis : llvm::seq(std::ssize(pattern.strides)))
    if ((pattern.spans & only(axis)) && axis != pattern.unitAxis)
      spans.push_back(takeLimits(axis));
  if (pattern.unitAxis >= 0)
    spans.push_back(takeLimits(pattern.unitAxis));
  for (Draft &draft : spans)
    takeMultiples(draft);
  SmallVector<Draft> drafts = takeRest();
  drafts.append(spans);
  box.origin = rest;
  if (drafts.size() > TensorView::kMaxRank ||
      llvm::any_of(drafts, [&](auto &draft) { return failed(finish(draft)); }))
    return std::nullopt;

  Bound last = symbols.evaluate(box.origin);
  proof.assume(last >= 0);
  for (const Placement::Dim &dim : box.dims) {
    Bound extent = symbols.evaluate(dim.extent),
          stride = symbols.evaluate(dim.stride);
    proof.assumeWithin({extent, extent}, 1,
                       box.dims.size() > 1 ? kLongestDim : Proof::kExact);
    proof.assumeWithin({stride, stride}, 1, kLongestStride);
    last = last + (extent - 1) * stride;
  }
  proof.assume(last + 1 <= symbols.evaluate(memory.size));
  if (memory.isWritten)
    assumeDisjoint();
  box.overlaps = !memory.isWritten && box.dims.size() > 1;
  return box;
}

std::optional<Placement> placeInBox(Symbols &symbols, const Pattern &pattern,
                                    const Memory &memory) {
  if (!pattern.spans)
    return std::nullopt;
  return BoxBuilder(symbols, pattern).build(memory);
}

} // namespace tilec::triton
