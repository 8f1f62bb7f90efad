#include "compiler/schedule/SizeItems.h"

#include "dialects/tilegpu/Layout.h"

using namespace mlir;
using tilec::tilegpu::kWarpLanes;

namespace tilec {

constexpr int64_t kMaxCtas = 8, kMaxWarps = 32;
/// Past this many warps, barriers cost more than registers do.
constexpr int64_t kUsualWarps = 8;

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

/// How many parts of `size` it takes to cover the largest tile, as a power of
/// two.
static int64_t countParts(tile::GridOp grid, int64_t size) {
  return llvm::PowerOf2Ceil(llvm::divideCeil(countLargestTile(grid), size));
}

int64_t chooseItemCtas(tile::GridOp grid, const Target &target,
                       std::optional<int64_t> wish) {
  if (!target.isHopper)
    return 1;
  if (wish && *wish <= kMaxCtas && llvm::isPowerOf2_64(*wish))
    return *wish;
  if (grid.walk([](Operation *op) {
            return WalkResult(failure(movesElements(op)));
          })
          .wasInterrupted())
    return 1;
  return std::min(countParts(grid, 64 * kUsualWarps * kWarpLanes), kMaxCtas);
}

int64_t chooseItemWarps(tile::GridOp grid, int64_t ctas) {
  int64_t warps = countParts(grid, 32 * kWarpLanes * ctas);
  return warps <= kUsualWarps ? warps : std::min(warps / 2, kMaxWarps);
}

} // namespace tilec
