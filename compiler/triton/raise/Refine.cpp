#include "compiler/triton/raise/Placement.h"

using namespace mlir;

namespace tilec::triton {

/// Block pointers and descriptors test for negative indices, which are rare.
static void dropLowerLimits(Placement &placement, Symbols &symbols,
                            bool isBold) {
  llvm::erase_if(placement.comparisons, [&](const Comparison &comparison) {
    if (!symbols.isHost(comparison.less))
      return false;
    Interval range = symbols.bound(comparison.greater - comparison.less);
    if (range.low.getConstant() || !range.isTight() || !isBold)
      return range.low.getConstant() >= 1;
    symbols.proof.assume(range.low >= 1);
    return true;
  });
}

/// The rows of a descriptor, whose shape Triton does not specialise on, usually
/// end with a whole vector. TMA stores need that.
static void assumeWholeRows(Placement &placement, Symbols &symbols,
                            int64_t run) {
  Placement::Dim &row = placement.dims.back();
  if (row.stride == 1 && !row.extent.getConstant() &&
      symbols.getDivisor(row.extent) < run &&
      symbols.getDivisor(placement.dims.end()[-2].stride) >= run)
    row.extent = symbols.assumeMultiple(row.extent, run);
}

/// A store that may start before its tensor needs a second path beside TMA.
static void assumeStartsInside(Placement &placement, Symbols &symbols) {
  for (Placement::Dim &dim : placement.dims) {
    Interval range = symbols.bound(dim.index);
    dim.startsInside = dim.axis >= 0 && range.isTight() &&
                       !dim.index.isZero() &&
                       range.low.getConstant().value_or(0) >= 0;
    if (dim.startsInside)
      symbols.proof.assume(range.low >= 0);
  }
}

void refine(Placement &placement, tile::AccessOpInterface access,
            Symbols &symbols, bool isBold) {
  dropLowerLimits(placement, symbols, isBold);
  if (!isBold || placement.dims.size() < 2)
    return;
  assumeWholeRows(placement, symbols,
                  kFullAlignment /
                      tile::getElementBytes(access.getTile().getType()));
  // In a loop, later passes follow the index from one iteration to the next.
  if (!isa<tile::LoadOp>(access) && !access->getParentOfType<scf::ForOp>())
    assumeStartsInside(placement, symbols);
}

} // namespace tilec::triton
