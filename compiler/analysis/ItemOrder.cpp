#include "compiler/analysis/ItemOrder.h"

#include "compiler/analysis/Accesses.h"
#include "runtime/kernel/Signature.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilec {

/// Bounds the time spent on one question.
constexpr int kMaxDepth = 8;

static bool hasOrder(Operation *op, tile::MemoryOrder order) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return atomic && (atomic.getOrder() == order ||
                    atomic.getOrder() == tile::MemoryOrder::AcquireRelease);
}

bool acquires(Operation *op) {
  return isa<tile::WaitOp>(op) || hasOrder(op, tile::MemoryOrder::Acquire);
}

bool releases(Operation *op) {
  return hasOrder(op, tile::MemoryOrder::Release);
}

bool anyWithin(Operation *root, function_ref<bool(Operation *)> test) {
  return root
      ->walk([&](Operation *op) { return WalkResult(failure(test(op))); })
      .wasInterrupted();
}

/// Whether a work item may run what is in `region` more than once.
static bool mayRepeat(Region *region) {
  for (Operation *op = region->getParentOp();
       op->getParentOfType<tile::GridOp>(); op = op->getParentOp())
    if (isa<scf::ForOp, scf::WhileOp>(op))
      return true;
  return false;
}

bool mayPrecede(Operation *first, Operation *second) {
  while (!first->getParentOp()->isProperAncestor(second))
    first = first->getParentOp();
  if (mayRepeat(first->getParentRegion()))
    return true;
  // Null if they stand on the two sides of a branch.
  second = first->getBlock()->findAncestorOpInBlock(*second);
  return second && first->isBeforeInBlock(second);
}

/// `value` on the rank `own`, or null if it depends on more than `rank()`.
static Attribute evaluateOnRank(Value value, Value rank, IntegerAttr own,
                                int depth = kMaxDepth) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0 || !isa<arith::ArithDialect>(op->getDialect()) ||
      op->getNumResults() != 1)
    return value == rank ? own : nullptr;
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(evaluateOnRank(operand, rank, own, depth - 1)))
      return nullptr;
  // Folding may change an op, and may answer with an operand.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult, 1> results;
  if (failed(copy.get()->fold(operands, results)) || results.empty())
    return nullptr;
  auto same = dyn_cast<Value>(results.front());
  return same ? evaluateOnRank(same, rank, own, depth - 1)
              : cast<Attribute>(results.front());
}

bool mayReachPeer(tile::AccessOpInterface access) {
  if (!tile::isPeers(access.getMemory()) ||
      getConstantIntValue(access.getExtents().front()) == 1)
    return false;
  int64_t axis = access.getAxes().front();
  return access.getAllRanks() ||
         (axis >= 0 && tile::getShape(access.getTile())[axis] > 1) ||
         access.getOffsets().front() != tile::findArgument(access, kRank);
}

/// Whether two accesses to a `Peers` go to different copies, on every rank.
static bool reachDifferentRanks(tile::AccessOpInterface first,
                                tile::AccessOpInterface second) {
  if (!tile::isPeers(first.getMemory()))
    return false;
  Value rank = tile::findArgument(first, kRank);
  std::optional<int64_t> world =
      getConstantIntValue(first.getExtents().front());
  return world && llvm::all_of(llvm::seq(*world), [&](int64_t number) {
           IntegerAttr own = Builder(first).getI64IntegerAttr(number);
           Attribute one =
                         evaluateOnRank(first.getOffsets().front(), rank, own),
                     other =
                         evaluateOnRank(second.getOffsets().front(), rank, own);
           return one && other && one != other;
         });
}

bool areApart(tile::AccessOpInterface first, tile::AccessOpInterface second) {
  if (!haveOneIndexing(first, second) || first.isGather() || second.isGather())
    return false;
  return llvm::any_of(llvm::seq(first.getAxes().size()), [&](size_t dim) {
    // An access to all ranks names only one of them.
    if (first.getAxes()[dim] >= 0 || second.getAxes()[dim] >= 0 ||
        (dim == 0 && (first.getAllRanks() || second.getAllRanks())))
      return false;
    if (dim == 0 && reachDifferentRanks(first, second))
      return true;
    auto [base, shift] = splitConstant(first.getOffsets()[dim]);
    auto [otherBase, otherShift] = splitConstant(second.getOffsets()[dim]);
    return base == otherBase && shift != otherShift &&
           !(base && mayRepeat(base.getParentRegion()));
  });
}

} // namespace tilec
