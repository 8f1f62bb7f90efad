// Vectors and bulk copies are chosen, and emitted, by passes that are rewriting
// the arithmetic round an access. So the access keeps what they need to know,
// which stays true however its indices come to be worked out.

#include "compiler/analysis/IndexAnalysis.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_RECORDINDEXFACTS
#include "compiler/transforms/Passes.h.inc"

/// No vector has more elements.
constexpr unsigned kMostZeros = 4;

static tile::SpanFacts findFacts(tile::AccessOpInterface access,
                                 const IndexAnalysis &analysis) {
  auto getDivisor = [&](Value scalar) {
    return int64_t{1} << std::min(analysis.get(scalar).zeros, kMostZeros);
  };
  tile::SpanFacts facts;
  if (tile::getShape(access.getTile()).empty())
    return facts;
  facts.neverNegative = true;
  for (auto [axis, offset] :
       llvm::zip_equal(access.getAxes(), access.getOffsets()))
    facts.neverNegative &= axis < 0 || analysis.get(offset).isNonNegative();
  int dim = access.getMemory().getType().getUnitDim();
  if (dim < 0 || access.getAxes()[dim] < 0)
    return facts;
  facts.offsetDivisor = getDivisor(access.getOffsets()[dim]);
  facts.extentDivisor = getDivisor(access.getExtents()[dim]);
  if (Value length = access.getLength(access.getAxes()[dim]))
    facts.lengthDivisor = getDivisor(length);
  return facts;
}

namespace {
struct RecordIndexFacts : impl::RecordIndexFactsBase<RecordIndexFacts> {
  void runOnOperation() override {
    const auto &analysis = getAnalysis<IndexAnalysis>();
    getOperation()->walk([&](tile::AccessOpInterface access) {
      access.setSpanFacts(findFacts(access, analysis));
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
} // namespace tilec
