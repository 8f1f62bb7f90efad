#include "compiler/search/SizeItems.h"

#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Neighbours.h"
#include "compiler/analysis/Sums.h"
#include "compiler/schedule/Registers.h"
#include "compiler/schedule/SharedBytes.h"

using namespace mlir;

namespace tilec {

/// Past this many warps, barriers cost more than registers do.
constexpr int64_t kUsualWarps = 8;
/// 20 to 40 elements of the largest tile for each thread keep memory busy.
constexpr int64_t kThreadElements = 40;
/// Warps that never meet cost nothing, so each thread takes one vector.
constexpr int64_t kStreamedElements = 8;
/// Warps lie along a longer row, and share none of its totals.
constexpr int64_t kNarrowRow = 256;
/// A thread that loads more waits for some before it asks for the rest.
constexpr int64_t kBytesInFlight = 512;

/// Whether `op` sends a tile through shared memory, of which each CTA of a
/// cluster would need a whole copy.
static bool movesElements(Operation *op) {
  return isa<tile::ConcatOp, tile::GatherOp, tile::PermuteOp, tile::PrintOp,
             tile::SliceOp>(op);
}

static ArrayRef<int64_t> findLargestShape(tile::GridOp grid) {
  ArrayRef<int64_t> largest;
  grid.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (llvm::product_of(tile::getShape(operand)) > llvm::product_of(largest))
        largest = tile::getShape(operand);
  });
  return largest;
}

int64_t countLargestTile(tile::GridOp grid) {
  return llvm::product_of(findLargestShape(grid));
}

/// Whether `op` reduces down the columns of a tile of `elements`, so that each
/// warp reads the totals of all.
static bool meetsAcrossRows(Operation *op, int64_t elements) {
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  if (!reduce)
    return false;
  ArrayRef<int64_t> shape = tile::getShape(op->getOperand(0));
  return llvm::product_of(shape) == elements && shape[reduce.getAxis()] > 1 &&
         !op->getOperand(0).getDefiningOp<scf::ForOp>() &&
         llvm::product_of(shape.drop_front(reduce.getAxis() + 1)) > 1;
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

/// The bytes that an item loads outside loops, but for those of a stencil,
/// whose threads gain by holding neighbours.
static int64_t countLoadedBytes(tile::GridOp grid) {
  int64_t bytes = 0;
  for (tile::LoadOp load : grid.getOps<tile::LoadOp>())
    bytes += getBytes(load);
  for (const Neighbourhood &near : findNeighbourhoods(*grid.getBody(), grid)) {
    tile::LoadOp load = near.getAligned().load;
    ArrayRef<int64_t> shape = tile::getShape(load.getType());
    if (2 * near.countElements(shape) <=
        std::ssize(near.members) * llvm::product_of(shape))
      bytes -= std::ssize(near.members) * getBytes(load);
  }
  return bytes;
}

int64_t chooseItemWarps(tile::GridOp grid, const Target &target, int64_t ctas) {
  const Limits &limits = target.getLimits();
  ArrayRef<int64_t> shape = findLargestShape(grid);
  int64_t elements = llvm::product_of(shape), lanes = limits.lanes * ctas,
          warps = countParts(elements, kThreadElements * lanes);
  // A spread item's warps wait long for other CTAs, so fewer do more in
  // between.
  if (ctas > 1 && warps <= 2 * kUsualWarps)
    return std::min(warps, kUsualWarps / 2);
  if (warps > kUsualWarps)
    return std::min(warps / 2, limits.warps);
  bool streams = !anyWithin(grid, [&](Operation *op) {
    return movesElements(op) || acquires(op) || releases(op) ||
           (op != grid && op->getNumRegions() > 0);
  });
  int64_t most =
      std::min(countParts(elements, kStreamedElements * lanes), kUsualWarps);
  if (streams && shape.size() == 1)
    return most;
  if (streams)
    warps = std::max(warps, std::min(most, countParts(countLoadedBytes(grid),
                                                      kBytesInFlight * lanes)));
  // With an odd factor, the warps can lie along a row, and a thread holds few
  // columns.
  int64_t odd = shape.size() < 2
                    ? 1
                    : shape.back() >> llvm::countr_zero<uint64_t>(shape.back());
  if (odd > 1 && odd < warps &&
      !anyWithin(grid, llvm::IsaPred<tile::ConcatOp, tile::SliceOp>) &&
      elements >= limits.lanes / 2 * shape.back() &&
      shape.back() >= odd * limits.lanes)
    return odd * llvm::bit_floor<uint64_t>(warps / odd);
  // Few warps should meet at once, and no more than four when a loop ends.
  bool meets = anyWithin(grid, [&](Operation *op) {
    auto reduce = dyn_cast<tile::ReduceOp>(op);
    return meetsAcrossRows(op, elements) &&
           (isDeferred(reduce) ? warps > 4 && shape.back() <= kNarrowRow
                               : warps <= 4);
  });
  return meets ? llvm::divideCeilSigned(warps, 2) : warps;
}

} // namespace tilec
