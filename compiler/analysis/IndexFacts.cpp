#include "compiler/analysis/IndexFacts.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec {

IndexFacts IndexFacts::getUnknown(Type type) {
  IndexFacts facts{ConstantIntRanges::maxRange(
      getElementTypeOrSelf(type).getIntOrFloatBitWidth())};
  for (int64_t size : tile::getShape(type))
    facts.steps.push_back(size == 1 ? Step(0) : Step());
  return facts;
}

IndexFacts IndexFacts::join(const IndexFacts &first, const IndexFacts &second) {
  IndexFacts both{first.range.rangeUnion(second.range)};
  for (auto [one, other] : llvm::zip_equal(first.steps, second.steps))
    both.steps.push_back(one == other ? one : Step());
  both.zeros =
      std::min(first.getZeros(both.steps), second.getZeros(both.steps));
  return both;
}

std::optional<int64_t> IndexFacts::getConstant() const {
  std::optional<APInt> constant = range.getConstantValue();
  return constant ? constant->trySExtValue() : std::nullopt;
}

unsigned IndexFacts::getZeros(ArrayRef<Step> kept) const {
  unsigned least = zeros;
  for (auto [step, stays] : llvm::zip(steps, kept))
    if (step && !stays)
      least = std::min<unsigned>(least, llvm::countr_zero<uint64_t>(*step));
  return least;
}

unsigned IndexFacts::getCommonZeros() const {
  return getZeros(SmallVector<Step>(steps.size()));
}

std::optional<IndexFacts::Reach>
IndexFacts::getReach(ArrayRef<int64_t> shape) const {
  uint64_t below = 0, above = 0;
  for (auto [known, size] : llvm::zip_equal(steps, shape)) {
    int64_t step = known.value_or(0);
    uint64_t &side = step < 0 ? below : above;
    side = llvm::SaturatingMultiplyAdd<uint64_t>(llvm::AbsoluteValue(step),
                                                 size - 1, side);
  }
  if (llvm::SaturatingAdd(below, above) >> (getWidth() - 1) != 0)
    return std::nullopt;
  return Reach{static_cast<int64_t>(below), static_cast<int64_t>(above)};
}

bool IndexFacts::staysInBlock(ArrayRef<int64_t> shape, unsigned bits) const {
  std::optional<Reach> reach = getReach(shape);
  return reach && reach->below == 0 &&
         std::cmp_less_equal(llvm::bit_width<uint64_t>(reach->above),
                             std::min(bits, zeros));
}

void IndexFacts::print(raw_ostream &stream) const {
  stream << range.smin() << " to " << range.smax() << ", " << zeros
         << " zeros, steps [";
  llvm::interleaveComma(steps, stream, [&](Step step) {
    stream << (step ? std::to_string(*step) : "?");
  });
  stream << ']';
}

} // namespace tilec
