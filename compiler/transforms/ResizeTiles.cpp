// The size of a product's tiles decides its speed, and seldom its result. Where
// it provably does not, the tiles take the shape that the schedule asks for.

#include "compiler/analysis/Accesses.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Resize.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_RESIZETILES
#include "compiler/transforms/Passes.h.inc"

static void resizeTiles(tile::GridOp grid, ArrayRef<int64_t> shape) {
  tile::DotOp dot;
  grid.walk([&](tile::DotOp each) { dot = dot ? dot : each; });
  if (!dot)
    return;

  int64_t rank = dot.getType().getRank();
  // From the depth back to the batch.
  for (auto [back, size] :
       llvm::enumerate(llvm::reverse(shape.take_back(rank + 1)))) {
    Value tile = back == 0 ? dot.getA() : dot.getResult();
    int64_t axis = rank - std::max<int64_t>(static_cast<int64_t>(back), 1);
    if (tile::getShape(tile)[axis] != size &&
        failed(resizeAxis(tile, axis, size)))
      mlir::emitRemark(dot.getLoc())
          << "keeping this dot's "
          << std::array{"depth", "columns", "rows", "batch"}[back]
          << ": results may depend on the size of those tiles";
  }
}

namespace {
struct ResizeTiles : impl::ResizeTilesBase<ResizeTiles> {
  using Base::Base;
  void runOnOperation() override {
    for (tile::GridOp grid : listOutermostGrids(getOperation()))
      resizeTiles(grid, shape);
  }
};
} // namespace
} // namespace tilec
