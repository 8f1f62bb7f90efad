#include "compiler/search/SizeItems.h"

#include "compiler/schedule/Registers.h"

using namespace mlir;

namespace tilec {

/// Past this many warps, barriers cost more than registers do.
constexpr int64_t kUsualWarps = 8;
/// 20 to 40 elements of the largest tile for each thread keep memory busy.
constexpr int64_t kThreadElements = 40;

/// Whether `op` sends a tile through shared memory, of which each CTA of a
/// cluster would need a whole copy.
static bool movesElements(Operation *op) {
  return isa<tile::ConcatOp, tile::GatherOp, tile::PermuteOp, tile::PrintOp,
             tile::SliceOp>(op);
}

int64_t countLargestTile(tile::GridOp grid) {
  int64_t elements = 1;
  grid.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      elements = std::max(elements, llvm::product_of(tile::getShape(operand)));
  });
  return elements;
}

/// How many parts of `size` it takes to cover `total`, as a power of two.
static int64_t countParts(int64_t total, int64_t size) {
  return llvm::PowerOf2Ceil(
      std::max<int64_t>(llvm::divideCeil(total, size), 1));
}

int64_t chooseItemCtas(tile::GridOp grid, const Target &target,
                       std::optional<int64_t> wish) {
  const Limits &limits = target.getLimits();
  if (limits.clusterCtas == 1)
    return 1;
  if (wish && *wish <= limits.clusterCtas && llvm::isPowerOf2_64(*wish))
    return *wish;
  if (grid.walk([](Operation *op) {
            return WalkResult(failure(movesElements(op)));
          })
          .wasInterrupted())
    return 1;
  // Half an SM's registers, so that one CTA can load while another computes.
  return std::min(
      std::max(countParts(countLargestTile(grid),
                          kUsualWarps * limits.lanes * kThreadElements),
               countParts(countTileRegisters(grid, Schedule()),
                          limits.residentRegisters / 2)),
      limits.clusterCtas);
}

int64_t chooseItemWarps(tile::GridOp grid, const Target &target, int64_t ctas) {
  const Limits &limits = target.getLimits();
  int64_t warps =
      countParts(countLargestTile(grid), kThreadElements * limits.lanes * ctas);
  return warps <= kUsualWarps ? warps : std::min(warps / 2, limits.warps);
}

} // namespace tilec
