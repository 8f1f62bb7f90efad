#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/search/Plan.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilec {

void orderAxes(tile::GridOp grid) {
  // Items that wait rely on their order.
  if (grid.getInnerGrid() || anyWithin(grid, acquires) ||
      anyWithin(grid, releases))
    return;
  Block *body = grid.getBody();
  SmallVector<Value> indices(body->getArguments());
  llvm::SmallBitVector isShared(indices.size());
  grid.walk([&](tile::LoadOp load) {
    if (load->getParentOp() == grid ||
        load->getBlock()->getOps<tile::DotOp>().empty())
      return;
    ScalarSlice slice(grid);
    slice.add(load);
    // Neighbours share a quotient, as heads do their keys.
    for (auto [axis, index] : llvm::enumerate(indices))
      if (!slice.contains(index) ||
          llvm::any_of(index.getUsers(),
                       llvm::IsaPred<arith::FloorDivSIOp, arith::DivUIOp,
                                     arith::TruncIOp>))
        isShared.set(axis);
  });
  if (isShared.none() || isShared[isShared.size() - 1])
    return;
  auto order = llvm::to_vector(llvm::seq(std::ssize(indices)));
  std::ranges::stable_sort(
      order, {}, [&](int64_t axis) -> bool { return isShared[axis]; });

  grid.getCountsMutable().assign(
      applyPermutation(llvm::to_vector_of<Value>(grid.getCounts()), order));
  for (Value index : applyPermutation(indices, order))
    index.replaceAllUsesWith(
        body->addArgument(index.getType(), index.getLoc()));
  body->eraseArguments(0, indices.size());
}

} // namespace tilec
