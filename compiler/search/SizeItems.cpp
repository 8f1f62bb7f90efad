#include "compiler/search/SizeItems.h"

#include <numeric>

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

/// The most registers that tiles take at once, in all threads together.
static int64_t countLiveRegisters(tile::GridOp grid) {
  DenseMap<Operation *, int64_t> starts, ends;
  int64_t now = 0;
  grid.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      starts[op] = now++;
    ends[op] = now;
  });
  SmallVector<int64_t> changes(now + 1);
  auto add = [&](Value value, int64_t birth) {
    if (!isa<RankedTensorType>(value.getType()) ||
        isa_and_present<arith::ConstantOp, tile::BroadcastOp>(
            value.getDefiningOp()))
      return;
    int64_t death = birth;
    for (Operation *user : value.getUsers())
      death = std::max(
          death, ends[value.getParentBlock()->findAncestorOpInBlock(*user)]);
    int64_t registers = llvm::product_of(tile::getShape(value)) *
                        tile::getElementBytes(value.getType()) / 4;
    changes[birth] += registers;
    changes[death] -= registers;
  };
  grid.walk([&](Block *block) {
    for (Value argument : block->getArguments())
      add(argument, starts[block->getParentOp()] + 1);
    for (Operation &op : *block)
      for (Value result : op.getResults())
        add(result, ends[&op]);
  });
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return *llvm::max_element(changes);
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
      std::max(
          countParts(countLargestTile(grid),
                     kUsualWarps * limits.lanes * kThreadElements),
          countParts(countLiveRegisters(grid), limits.residentRegisters / 2)),
      limits.clusterCtas);
}

int64_t chooseItemWarps(tile::GridOp grid, const Target &target, int64_t ctas) {
  const Limits &limits = target.getLimits();
  int64_t warps =
      countParts(countLargestTile(grid), kThreadElements * limits.lanes * ctas);
  return warps <= kUsualWarps ? warps : std::min(warps / 2, limits.warps);
}

} // namespace tilec
