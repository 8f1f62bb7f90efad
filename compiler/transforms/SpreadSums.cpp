// A few items that each sum over a long loop leave most SMs idle. So each gets
// a cluster, and its loop tiles that are as many times as long. Every CTA then
// sums its own part of each, and they meet once, when the loop has ended.

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Sums.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Resize.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SPREADSUMS
#include "compiler/transforms/Passes.h.inc"

static LogicalResult spreadSums(tile::GridOp grid, int64_t ctas) {
  // Each CTA would need all of a tile whose elements move.
  if (anyWithin(grid, llvm::IsaPred<tile::DotOp, tile::ConcatOp, tile::GatherOp,
                                    tile::PermuteOp, tile::SliceOp>))
    return failure();
  tile::ReduceOp sum;
  grid.walk([&](tile::ReduceOp reduce) {
    sum = !sum && isDeferred(reduce) ? reduce : sum;
  });
  if (!sum)
    return failure();
  Value terms = sum.getSources().front();
  int64_t axis = sum.getAxisAttr().getInt();
  if (failed(resizeAxis(terms, axis, ctas * tile::getShape(terms)[axis])))
    return failure();
  grid.setCluster(ctas);
  return success();
}

namespace {
struct SpreadSums : impl::SpreadSumsBase<SpreadSums> {
  using Base::Base;
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      if (failed(spreadSums(grid, ctas)))
        mlir::emitRemark(grid.getLoc())
            << "ignoring 'spread=" << ctas.getValue()
            << "': this grid has no loop that only sums along its tiles, or "
               "has dots";
  }
};
} // namespace
} // namespace tilec
